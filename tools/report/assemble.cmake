# Writes OUTPUT: page/page.html with its style, its scripts, and Vega from the folder VEGA with its LICENCE.
set(page ${CMAKE_CURRENT_LIST_DIR}/page)

# Debian ships Vega as separate CommonJS modules, which page/vega.js links.
set(vega "")
foreach(name util canvas time format loader dataflow statistics scale scenegraph expression selection functions
             runtime event-selector parser view view-transforms encode transforms)
  file(READ ${VEGA}/vega-${name}.min.js text)
  string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" text "${text}")
  string(APPEND vega "\"vega-${name}\"(exports, module, require) {\n${text}},\n")
endforeach()

file(READ ${LICENCE} licence)
string(REPLACE "&" "&amp;" licence "${licence}")
string(REPLACE "<" "&lt;" licence "${licence}")

set(scripts "")
file(GLOB sources ${page}/*.js)
foreach(source ${sources})
  file(READ ${source} text)
  string(APPEND scripts "${text}\n")
endforeach()

file(READ ${page}/style.css style)
file(READ ${page}/page.html html)
string(CONFIGURE "${html}" html @ONLY)
file(WRITE ${OUTPUT} "${html}")
