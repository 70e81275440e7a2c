# Writes embedded.c: each of FILES as an array pt_embedded_NAME, with its size.
set(text "#include <stddef.h>\n")
foreach(path ${FILES})
  get_filename_component(name ${path} NAME_WE)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  string(APPEND text "_Alignas(4) const unsigned char pt_embedded_${name}[] = {${bytes}};\n"
         "const size_t pt_embedded_${name}_bytes = sizeof pt_embedded_${name};\n")
endforeach()
file(WRITE embedded.c "${text}")
