pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# unit/LAYER_TOPIC.c tests one topic, and links with that layer alone.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_*.c)
foreach(source ${unit_tests})
  get_filename_component(name "${source}" NAME_WE)
  string(REGEX MATCH "^[a-z]+" layer "${name}")
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE ${layer} sanitized PkgConfig::cmocka)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_subdirectory(fixtures)
