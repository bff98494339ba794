add_executable(file-server file_server.c)
target_link_libraries(file-server PRIVATE PkgConfig::jansson strict)
