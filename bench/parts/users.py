"""Does a request cost more when many users are stored, each with a token?"""

import uvloop

from bench import workload
from bench.gateways import before_stub, store_users, with_users
from bench.load import Load, request
from bench.report import Findings, Options, against, cpu, look_ups, table
from bench.servers import Launcher
from bench.trials import BRIEF, Trial, take_turns
from bench.workload import BASE_KB, QUERY_PATH

FEW, MANY = 10, 100_000


def run(launcher: Launcher, options: Options) -> Findings:
    kernel, many = launcher.kernel(BASE_KB), max(FEW + 1, options.scaled(MANY))
    reply, trials = workload.page_reply(workload.page(BASE_KB)), []
    for stored, callers in ((FEW, [FEW]), (many, [FEW, many])):
        state = launcher.folder / f"{stored}.db"
        tokens = store_users(state, stored)
        gateway = launcher.with_settings("Memwarden", before_stub(kernel) + with_users(state))
        for calling in callers:
            theirs = tokens[:: stored // calling]
            load = Load([request(QUERY_PATH, workload.query(), each) for each in theirs], reply)
            uvloop.run(load.send(gateway, FEW))
            name = f"{stored:,} stored, {calling:,} calling"
            trials.append(Trial(name, gateway, load, kernel, length=BRIEF))
    take_turns(trials, options.rounds, options.seconds)

    headings = ["Users", "CPU a request, µs (by round)", "Against the first", "Look-ups a request"]
    rows = [[each.name, cpu(each), against(each, trials[0]), look_ups(each)] for each in trials]
    return Findings([table(headings, rows)], trials)
