// A PicoRV32 and the NPU. The NPU's registers are at 0x40000000, and harness.cpp is the memory.
module soc (
    input clk, rst,
    output trap, cpu_valid,
    output [31:0] cpu_address, cpu_wdata,
    output [3:0] cpu_wstrb,
    input [31:0] cpu_rdata,
    input m_axi_arready, m_axi_rvalid, m_axi_rlast, m_axi_awready, m_axi_wready, m_axi_bvalid,
    input [1:0] m_axi_rresp, m_axi_bresp,
    input [63:0] m_axi_rdata,
    output m_axi_arvalid, m_axi_awvalid, m_axi_wvalid,
    output [31:0] m_axi_araddr, m_axi_awaddr,
    output [7:0] m_axi_arlen, m_axi_awlen, m_axi_wstrb,
    output [63:0] m_axi_wdata
);
  wire valid, irq, register_ready;
  wire [31:0] register_rdata;
  wire is_register = cpu_address[31:28] == 4;
  assign cpu_valid = valid && !is_register;

  picorv32 #(.ENABLE_FAST_MUL(1), .ENABLE_DIV(1), .BARREL_SHIFTER(1), .ENABLE_IRQ(1), .LATCHED_IRQ(0)) cpu (
      .clk, .resetn(!rst), .trap, .irq({28'b0, irq, 3'b0}),
      .mem_valid(valid), .mem_addr(cpu_address), .mem_wdata(cpu_wdata), .mem_wstrb(cpu_wstrb),
      .mem_ready(cpu_valid || register_ready), .mem_rdata(is_register ? register_rdata : cpu_rdata));

  wire awvalid, awready, wvalid, wready, bvalid, bready, arvalid, arready, rvalid, rready;
  wire [31:0] awaddr, wdata, araddr, rdata;
  wire [3:0] wstrb;

  picorv32_axi_adapter bridge (
      .clk, .resetn(!rst), .mem_valid(valid && is_register), .mem_instr(1'b0),
      .mem_ready(register_ready), .mem_addr(cpu_address), .mem_wdata(cpu_wdata),
      .mem_wstrb(cpu_wstrb), .mem_rdata(register_rdata),
      .mem_axi_awvalid(awvalid), .mem_axi_awready(awready), .mem_axi_awaddr(awaddr),
      .mem_axi_wvalid(wvalid), .mem_axi_wready(wready), .mem_axi_wdata(wdata), .mem_axi_wstrb(wstrb),
      .mem_axi_bvalid(bvalid), .mem_axi_bready(bready),
      .mem_axi_arvalid(arvalid), .mem_axi_arready(arready), .mem_axi_araddr(araddr),
      .mem_axi_rvalid(rvalid), .mem_axi_rready(rready), .mem_axi_rdata(rdata));

  qmac_npu npu (
      .clk, .rst, .irq,
      .s_axi_awvalid(awvalid), .s_axi_awready(awready), .s_axi_awaddr(awaddr[7:0]), .s_axi_awprot(3'b0),
      .s_axi_wvalid(wvalid), .s_axi_wready(wready), .s_axi_wdata(wdata), .s_axi_wstrb(wstrb),
      .s_axi_bvalid(bvalid), .s_axi_bready(bready),
      .s_axi_arvalid(arvalid), .s_axi_arready(arready), .s_axi_araddr(araddr[7:0]), .s_axi_arprot(3'b0),
      .s_axi_rvalid(rvalid), .s_axi_rready(rready), .s_axi_rdata(rdata),
      .m_axi_arvalid, .m_axi_arready, .m_axi_araddr, .m_axi_arlen,
      .m_axi_rvalid, .m_axi_rid(1'b0), .m_axi_rdata, .m_axi_rresp, .m_axi_rlast,
      .m_axi_awvalid, .m_axi_awready, .m_axi_awaddr, .m_axi_awlen,
      .m_axi_wvalid, .m_axi_wready, .m_axi_wdata, .m_axi_wstrb,
      .m_axi_bvalid, .m_axi_bid(1'b0), .m_axi_bresp);
endmodule
