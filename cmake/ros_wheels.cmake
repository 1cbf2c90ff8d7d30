# Lets robofish_msgs build against the ROS wheels. Included after project(), never on a ROS install.
if(SKBUILD)
  # pip builds in an isolated environment, so ask ament where it lives instead of using sys.prefix.
  execute_process(
    COMMAND "${Python3_EXECUTABLE}" -c
      "import ament_package, pathlib; print(pathlib.Path(ament_package.__file__).parents[4], end='')"
    OUTPUT_VARIABLE ros_prefix COMMAND_ERROR_IS_FATAL ANY)
  list(PREPEND CMAKE_PREFIX_PATH "${ros_prefix}")
  set(ENV{AMENT_PREFIX_PATH} "${ros_prefix}")
  # Libraries install under the environment's root, and the Python package in site-packages.
  file(RELATIVE_PATH site_packages "${SKBUILD_DATA_DIR}" "${SKBUILD_PLATLIB_DIR}")
  set(PYTHON_INSTALL_DIR "${site_packages}" CACHE INTERNAL "")
endif()

# The wheels' targets name include folders that exist only where the wheels were built.
function(forget_foreign_includes)
  get_directory_property(imported IMPORTED_TARGETS)
  list(FILTER imported INCLUDE REGEX "__rosidl_generator_py$")
  set_target_properties(${imported} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "")
endfunction()
cmake_language(DEFER CALL forget_foreign_includes)

# Lets `ros2 launch robofish_bringup ...` find the launch files of a pip install.
if(SKBUILD)
  set(bringup "${CMAKE_CURRENT_LIST_DIR}/../src/robofish_bringup")
  install(DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/../launch" DESTINATION share/robofish_bringup
    FILES_MATCHING PATTERN "*.launch.py" PATTERN "__pycache__" EXCLUDE)
  install(FILES "${bringup}/package.xml" DESTINATION share/robofish_bringup)
  install(FILES "${bringup}/resource/robofish_bringup"
    DESTINATION share/ament_index/resource_index/packages)
endif()
