# Like the init, the canary is static and travels inside the postern binary.
add_executable(sandbox-canary canary.c)
target_link_libraries(sandbox-canary PRIVATE strict)
target_link_options(sandbox-canary PRIVATE -static -s -Wl,--gc-sections)

set(image "${CMAKE_CURRENT_BINARY_DIR}/sandbox-canary")
add_library(sandbox-canary-image STATIC image.c)
add_dependencies(sandbox-canary-image sandbox-canary)
target_compile_definitions(sandbox-canary-image PRIVATE CANARY_PATH="${image}")
set_source_files_properties(image.c PROPERTIES OBJECT_DEPENDS "${image}")
target_link_libraries(sandbox PRIVATE sandbox-canary-image)
