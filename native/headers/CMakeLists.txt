nanobind_add_module(_headers NOMINSIZE
  file.cpp module.cpp netcdf3.cpp netcdf4.cpp reader.cpp values.cpp
  hdf5/arrays.cpp hdf5/attributes.cpp hdf5/btrees.cpp hdf5/container.cpp hdf5/heaps.cpp
  hdf5/links.cpp hdf5/storage.cpp)
target_compile_options(_headers PRIVATE -Wall -Wextra)
target_link_libraries(_headers PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS _headers LIBRARY DESTINATION sstclim)
