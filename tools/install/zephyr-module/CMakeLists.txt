if(CONFIG_PANTILE)
  find_package(Pantile REQUIRED PATHS ${CMAKE_CURRENT_LIST_DIR}/../../../lib/cmake/Pantile
               NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  zephyr_include_directories(${CMAKE_CURRENT_LIST_DIR}/../../../include)
  zephyr_sources_ifdef(CONFIG_PANTILE_PLAIN_PORT ${Pantile_PORTS_DIR}/plain.c)
endif()
