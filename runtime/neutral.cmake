# Takes from the LLVM IR in FILE what ties it to a processor or would clash with the module that it
# is linked into: the triple, the data layout, module flags and string attributes.
file(READ ${FILE} text)
string(REGEX REPLACE "\n(target |!llvm\\.module\\.flags)[^\n]*" "" text "${text}")
string(REGEX REPLACE " \"[a-z-]+\"=\"[^\"]*\"| \"no-builtins\"| nobuiltin" "" text "${text}")
string(REGEX REPLACE "= { }" "= { nounwind }" text "${text}")
file(WRITE ${FILE} "${text}")
