# exits.sh STATUS COMMAND...: succeeds only if the command exits with that status.
wanted=$1
shift
"$@"
status=$?
[ $status = "$wanted" ] || { echo "exit status $status, not $wanted: $*" >&2; exit 1; }
