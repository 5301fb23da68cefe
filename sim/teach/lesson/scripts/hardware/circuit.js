// Runs one of DESIGNS, which sim/tools/printer/javascript.py translated from the Amaranth.
class Circuit {
  constructor(design) {
    this.design = design;
    this.state = {};
    for (const [name, [, , first]] of Object.entries(design.signals)) this.set({ [name]: first });
  }

  set(inputs) {
    for (const [name, value] of Object.entries(inputs)) {
      this.state[name] = BigInt.asUintN(this.design.signals[name][0], BigInt(value));
    }
  }

  get(name) {
    const [width, signed] = this.design.signals[name];
    return signed ? BigInt.asIntN(width, this.state[name]) : this.state[name];
  }

  // One clock. It gives the design's probed signals as the rising edge finds them, and the branches taken.
  tick(inputs) {
    const [next, taken] = [{}, new Set()];
    this.set(inputs);
    this.design.settle(this.state);
    this.design.clock(this.state, next, taken);
    const seen = Object.fromEntries(this.design.probes.map((name) => [name, this.get(name)]));
    Object.assign(this.state, next);
    return { ...seen, taken };
  }
}
