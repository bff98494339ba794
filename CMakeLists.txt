cmake_minimum_required(VERSION 3.25)
project(postern VERSION 0.1.0 LANGUAGES C)

option(POSTERN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(POSTERN_TESTS "Build the unit tests (needs cmocka)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
# Assertions guard invariants of a security boundary, so no build type turns them off.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE POSTERN_VERSION="${PROJECT_VERSION}")
add_compile_options(-fstack-protector-strong -fstack-clash-protection)
add_link_options(-Wl,-z,relro,-z,now,--as-needed)

add_library(strict INTERFACE)
target_compile_options(strict INTERFACE -Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Werror)

add_library(sanitized INTERFACE)
if(POSTERN_SANITIZE)
  target_compile_options(sanitized INTERFACE -O1 -fsanitize=address,undefined
                         -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_link_options(sanitized INTERFACE -fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  target_compile_options(sanitized INTERFACE -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
foreach(library jansson libcrypto sqlite3 yaml-0.1 libpcre2-8 libseccomp libevent_core
        libmicrohttpd libcurl)
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()

include(cmake/Layers.cmake)
postern_layer(base PkgConfig::jansson PkgConfig::libcrypto PkgConfig::sqlite3 Threads::Threads)
postern_layer(mcp base)
postern_layer(policy base PkgConfig::libpcre2-8)
postern_layer(config policy PkgConfig::yaml-0.1)
postern_layer(audit base)
postern_layer(auth policy)
postern_layer(sandbox base PkgConfig::libseccomp)
postern_layer(launcher config sandbox)
postern_layer(egress policy PkgConfig::libcurl PkgConfig::libevent_core)
postern_layer(gateway mcp audit auth launcher egress PkgConfig::libevent_core PkgConfig::libmicrohttpd)
postern_layer(cli gateway PkgConfig::libcurl)

add_executable(postern src/main.c)
target_link_libraries(postern PRIVATE cli strict sanitized)

# Programs that are built beside the gateway.
foreach(folder src/sandbox/init src/sandbox/canary examples bench)
  if(EXISTS "${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt")
    add_subdirectory(${folder})
  endif()
endforeach()

if(POSTERN_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
