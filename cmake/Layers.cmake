# postern_layer(NAME [DEPENDENCY...]) makes a library of the C files in src/NAME.
# A layer's headers are visible only through its own include root, so including a layer that is
# not a dependency fails the build.
function(postern_layer name)
  set(root "${PROJECT_BINARY_DIR}/include/${name}")
  file(MAKE_DIRECTORY "${root}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/src/${name}" "${root}/${name}" SYMBOLIC)
  file(GLOB sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${name}/*.[ch]")
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${name} PUBLIC "${root}")
  target_link_libraries(${name} PUBLIC ${ARGN} PRIVATE strict sanitized)
endfunction()

# postern_embed(LAYER PROGRAM MACRO) links this folder's image.c into a layer, with MACRO set to the
# path of the built program that it holds.
function(postern_embed layer program macro)
  set(image "${CMAKE_CURRENT_BINARY_DIR}/${program}")
  add_library(${program}-image STATIC image.c)
  add_dependencies(${program}-image ${program})
  target_compile_definitions(${program}-image PRIVATE ${macro}="${image}")
  set_source_files_properties(image.c PROPERTIES OBJECT_DEPENDS "${image}")
  target_link_libraries(${layer} PRIVATE ${program}-image)
endfunction()
