# internalize_check(<target> [POST_BUILD] [OPTIONS <option>...])
#
# Adds the test <target>.device-symbols, which runs `internalize check` on the target's file. With POST_BUILD the check
# is a step of the build, and a finding fails the build. Settings are read from the calling CMakeLists.txt's folder up.

find_program(INTERNALIZE internalize HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" REQUIRED)

function(internalize_check target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "POST_BUILD" "" "OPTIONS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "internalize_check: put OPTIONS before ${arg_UNPARSED_ARGUMENTS}")
  endif()
  set(command "${INTERNALIZE}" check "$<TARGET_FILE:${target}>")
  if(arg_POST_BUILD)
    # A target of its own runs at every build, so a failed check cannot be passed by building again.
    add_custom_target(${target}.device-symbols ALL COMMAND ${command} ${arg_OPTIONS}
                      WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
    add_dependencies(${target}.device-symbols ${target})
  else()
    add_test(NAME ${target}.device-symbols COMMAND ${command} ${arg_OPTIONS}
             WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}")
  endif()
endfunction()
