# bench/run builds these by name.
add_executable(bench-echo EXCLUDE_FROM_ALL src/echo.c src/filler.c src/common.c)
add_executable(bench-load EXCLUDE_FROM_ALL src/load.c src/client.c src/link.c src/filler.c src/common.c)
foreach(program bench-echo bench-load)
  target_link_libraries(${program} PRIVATE base strict sanitized)
endforeach()
