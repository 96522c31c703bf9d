if(BUILD_OPEN_PROJECT)
    add_ops_compile_options(OP_NAME Line OPTIONS --cce-auto-sync=off)
endif()
