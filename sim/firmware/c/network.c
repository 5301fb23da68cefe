{% macro tensors(array, placed) %}
{% if placed %}
static const qmac_tensor {{ array }}[] = {
{% for each in placed %}
{% set scaled = each.tensor.scale.size == 1 and each.tensor.scale.item() | abs < 1e38 %}
  { {{- each.place | place }}, {{ each.bytes }}, {{ each.type | string }}, {{ each.shape | length }}, { {{- each.shape | join(", ") or 0 -}} }, {{ "%#.9gf" % (each.tensor.scale.item() if scaled else 0) }}, {{ each.tensor.zero_point.item() if each.tensor.zero_point.size == 1 else 0 -}} },
{% endfor %}
};
{% endif %}
{% endmacro %}
#include "{{ name }}.h"

#if QMAC_NPU_VERSION != {{ hardware.version }}
#error "this network was compiled for another version of the driver: compile it again"
#endif

/* The commands, once the driver has loaded them, and then the tensors, which share their bytes. */
static uint8_t arena[{{ program.arena_bytes }}] QMAC_ARENA;

{{ tensors("inputs", program.inputs) -}}
{{ tensors("outputs", program.outputs) -}}
{% for step in program.steps %}
{{ tensors("step_%d_inputs" % loop.index0, step.inputs) -}}
{{ tensors("step_%d_outputs" % loop.index0, step.outputs) -}}
{% endfor %}
{% if program.steps %}

static const qmac_step steps[] = {
{% for step in program.steps %}
  {.action = QMAC_{{ step.action.name }}, .layer = {{ step.layer }}, .kind = {{ step.kind | string }},
{% if step.action == actions.APPLICATION %}
   .input_count = {{ step.inputs | length }}, .inputs = {{ "step_%d_inputs" % loop.index0 if step.inputs else "NULL" }},
   .output_count = {{ step.outputs | length }}, .outputs = {{ "step_%d_outputs" % loop.index0 if step.outputs else "NULL" }}},
{% else %}
   .source = {{ step.source | place }}, .target = {{ step.target | place }}, .table = {{ step.table | place }}, .count = {{ step.count }}, .width = {{ step.width }}},
{% endif %}
{% endfor %}
};
{% endif %}
{% if program.commands %}

static const qmac_command commands[] = {
{% for command in program.commands %}
  {
{% for member, value in command.items() if value %}
    .{{ "is_signed" if member == "signed" else member }} = {{ "QMAC_OPCODE_" ~ commands.Opcode(value).name if member == "opcode" else value | place if member in commands.TENSORS else value }},
{% endfor %}
  },
{% endfor %}
};
{% endif %}

/* The weights, each channel's parameters, and the tables of the processor's operators. */
static const uint8_t constants[] QMAC_CONSTANTS = {
{{ program.constants | lines_of_bytes }}
};

const qmac_network {{ name }}_network = {
  .version = {{ hardware.version }}, .array = {{ "0x%08X" % hardware.array }}, .memory = {{ "0x%08X" % hardware.memory }},
  .constants = constants, .constant_bytes = sizeof constants,
  .arena = arena, .arena_bytes = sizeof arena,
{% for part, items in (("command", program.commands), ("step", program.steps), ("input", program.inputs), ("output", program.outputs)) %}
  .{{ part }}s = {{ part ~ "s" if items else "NULL" }}, .{{ part }}_count = {{ items | length }},
{% endfor %}
};
