"""Help pages whose flags stand in groups."""

from collections import defaultdict

import click

_LONG_PAGE = 12
# A flag means the same in every command, so it has one group. The rest are a command's own.
_GROUPS = {
    "Your design": "--top --port --clock --reset --reset-n --tie -I -D --parameter --driver",
    "Scales and codes": "--x-scale --w-scale --y-scale --x-zero-point --w-zero-point "
    "--y-zero-point --scale --zero-point --range --scheme --axis --multiplier --shift --bits "
    "--signed --activation-min --activation-max --per-channel --per-token --outliers "
    "--compare",
    "Arithmetic": "--profile --method --rounding --overflow --acc-overflow",
    "Hardware": "--on --rows --cols --acc-bits --lanes --code-bits --bus-bits --buffer-kib "
    "--memory-latency --rtl --cocotb",
    "Workers": "--jobs --scheduler",
    "Text files": "--heading --comma --radix --signed-hex --skip-blank-lines",
    "Output": "--output --json --csv --plot --junit --waves --help",
}


class GroupedHelp(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        flags = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        records = {flag: flag.get_help_record(ctx) for flag in flags}
        if len(records) <= _LONG_PAGE:
            return super().format_options(ctx, formatter)
        groups = defaultdict(list)
        for param, record in records.items():
            if record:
                groups[_group_of(param)].append(record)
        for title in filter(groups.get, ("Options", *_GROUPS)):
            with formatter.section(title):
                formatter.write_dl(groups[title])
        return None


def _group_of(param: click.Parameter) -> str:
    if "--top" in param.opts and isinstance(param.type, click.Choice):  # one of ours
        return "Hardware"
    titles = (title for title, flags in _GROUPS.items() if set(param.opts) & set(flags.split()))
    return next(titles, "Options")
