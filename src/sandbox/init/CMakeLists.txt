# The init runs where no library may be visible, so it is static, and never sanitized.
add_executable(sandbox-init handover.c init.c landlock.c trace.c tree.c watch.c)
target_link_libraries(sandbox-init PRIVATE strict)
target_compile_options(sandbox-init PRIVATE -fPIE)
target_link_options(sandbox-init PRIVATE -static-pie -s -Wl,--gc-sections)

# It travels inside the postern binary, which therefore works from any folder.
postern_embed(sandbox sandbox-init INIT_PATH)
