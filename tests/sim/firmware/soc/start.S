# PicoRV32 starts at 0, and takes interrupts at 16. `.insn` spells its own instructions.
  .section .start, "ax"
  .globl _start
_start:
  j reset

  .balign 16
  addi sp, sp, -64
  .set slot, 0
  .irp saved, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
  sw \saved, slot(sp)
  .set slot, slot + 4
  .endr
  call on_interrupt
  .set slot, 0
  .irp saved, ra, t0, t1, t2, t3, t4, t5, t6, a0, a1, a2, a3, a4, a5, a6, a7
  lw \saved, slot(sp)
  .set slot, slot + 4
  .endr
  addi sp, sp, 64
  .insn r 0x0B, 0, 2, x0, x0, x0  # retirq

reset:
  li sp, 4 << 20
  li t0, ~(1 << 3)
  .insn r 0x0B, 6, 3, x0, t0, x0  # maskirq: all but the NPU's
  call main
  li t0, 0x20000004
  sw a0, 0(t0)
