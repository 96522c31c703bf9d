add_modules_sources(OPTYPE abs_each DEPENDENCIES shared)
set(SHIFT_BY 3 CACHE STRING "added to each element")
add_ops_compile_options(OP_NAME AbsEach OPTIONS -DSHIFT=${SHIFT_BY} --cce-auto-sync=off)
