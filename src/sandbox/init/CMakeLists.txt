# The init runs where no library may be visible, so it is static, and never sanitized.
add_executable(sandbox-init handover.c init.c landlock.c trace.c tree.c watch.c)
target_link_libraries(sandbox-init PRIVATE strict)
target_compile_options(sandbox-init PRIVATE -fPIE)
target_link_options(sandbox-init PRIVATE -static-pie -s -Wl,--gc-sections)

# It travels inside the postern binary, which therefore works from any folder.
set(image "${CMAKE_CURRENT_BINARY_DIR}/sandbox-init")
add_library(sandbox-init-image STATIC image.c)
add_dependencies(sandbox-init-image sandbox-init)
target_compile_definitions(sandbox-init-image PRIVATE INIT_PATH="${image}")
set_source_files_properties(image.c PROPERTIES OBJECT_DEPENDS "${image}")
target_link_libraries(sandbox PRIVATE sandbox-init-image)
