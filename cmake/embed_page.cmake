# Joins the files of src/page/ into one document, and writes a C++ file that holds it. That also
# holds flame_svg.js, which is no part of the document, but the script of exported flame graphs.
# Usage: cmake -DPAGE=src/page -DOUTPUT=html_parts.cc -P embed_page.cmake

# Joins a module and all that it imports, each after its own imports. They become one, so their
# top-level names must differ.
function(append_module name)
  list(APPEND joined_names ${name})
  file(READ ${PAGE}/${name} text)
  set(import "\nimport {[^}]*} from \"\\./([a-z_]+\\.js)\"")
  string(REGEX MATCHALL "${import}" imports "\n${text}")
  foreach(statement IN LISTS imports)
    string(REGEX REPLACE "${import}" "\\1" other "${statement}")
    list(FIND joined_names ${other} position)
    if(position EQUAL -1)
      append_module(${other})
    endif()
  endforeach()
  string(REGEX REPLACE "${import};" "" text "\n${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  set(joined_text "${joined_text}${text}" PARENT_SCOPE)
  set(joined_names ${joined_names} PARENT_SCOPE)
endfunction()

function(join_script name result)
  append_module(${name})
  if(joined_text MATCHES "</script|<!--|]]>")
    message(FATAL_ERROR "${name} holds '${CMAKE_MATCH_0}', which would end its element.")
  endif()
  set(${result} "${joined_text}" PARENT_SCOPE)
endfunction()

join_script(main.js script)
join_script(flame_svg.js flame_script)

file(READ ${PAGE}/page.css style)
file(READ ${PAGE}/page.html document)
string(REPLACE "{{style}}" "${style}" document "${document}")
string(REPLACE "{{script}}" "${script}" document "${document}")
# The page's Content-Security-Policy allows these two texts, and nothing else.
string(SHA256 script_hash "${script}")
string(SHA256 style_hash "${style}")

# Chromium runs no module in an SVG file, so there the script has a block to keep its names in.
file(WRITE ${OUTPUT} "#include \"report/flame/flame_svg.h\"
#include \"report/html/html_document.h\"

std::string_view sonde::embedded_flame_script() {
  return R\"sonde_page(\"use strict\";\n{${flame_script}}\n)sonde_page\";
}

sonde::HtmlParts sonde::embedded_html_parts() {
  return {R\"sonde_page(${document})sonde_page\", \"${script_hash}\", \"${style_hash}\"};
}
")
