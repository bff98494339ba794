# Like the init, the canary is static and travels inside the postern binary.
add_executable(sandbox-canary canary.c)
target_link_libraries(sandbox-canary PRIVATE strict)
target_link_options(sandbox-canary PRIVATE -static -s -Wl,--gc-sections)

postern_embed(sandbox sandbox-canary CANARY_PATH)
