SECTIONS { .all 0 : { *(.start) *(.text* .rodata* .srodata* .data* .sdata*) } .bss : { *(.sbss* .bss*) } }
