"""One rule for each row of the table of stages: see src/ethosplat/stages/table.py."""


def scheduled(pattern, wildcards):
    """What the schedule says of a job. One that is asked for by its rule's name may be current."""
    job = pattern.format(**wildcards)
    return schedule_of(job)["jobs"].get(job, {"after": [], "forced": False})


def get_awaited(pattern, gpu):
    return lambda wildcards: [*map(RUN.done, scheduled(pattern, wildcards)["after"]), *PROBED * gpu]


def get_arguments(pattern, gpu):
    return arguments(lambda wildcards: {"gpu": gpu, "forced": scheduled(pattern, wildcards)["forced"]})


for stage in (*STAGES.values(), SEAL):
    pattern = "/".join([stage.name, *(f"{{{wildcard}}}" for wildcard in stage.per)])
    gpu = "gpu" in NEEDS[stage.name]
    if stage.local:
        workflow.localrules(stage.name)

    rule:
        name:
            stage.name
        input:
            get_awaited(pattern, gpu),
        output:
            touch(RUN.done(pattern)),
        log:
            log_file(pattern),
        priority: in_turn(stage)
        conda:
            get_environment
        threads: get_chunk_threads if stage.store and gpu else 1
        resources:
            **needs(stage.name),
        params:
            arguments=get_arguments(pattern, gpu),
        shell:
            script(pattern)


def get_writers(wildcards):
    """The jobs that bring a path under results/ up to date."""
    path = Path(wildcards.path)
    for gate in ("check", "admit"):
        jobs = [
            job
            for job, own in schedule(gate)["jobs"].items()
            if any(path.is_relative_to(file) or Path(file).is_relative_to(path) for file in own["writes"])
        ]
        if jobs and all(schedule_of(job) is schedule(gate) for job in jobs):
            return list(map(RUN.done, jobs))
    name = "".join(path.parts[1:2])
    if problems := schedule("admit")["excluded"].get(name):
        raise WorkflowError(f"Recording {name} cannot run. {' '.join(problems)}")
    if not path.exists():
        raise WorkflowError(f"No job makes {path}. See `ethosplat status`.")
    return []


rule result:
    """Stands for a result that is asked for by its path, so that no result is a rule's output."""
    input:
        get_writers,
    output:
        touch(RUN.folder / "asked/{path}.done"),
    localrule: True


workflow.dag_settings.targets = frozenset(
    str(RUN.folder / f"asked/{Path(target)}.done")
    if Path(target).is_relative_to(PROJECT.results) and not Path(target).is_relative_to(PROJECT.work)
    else target
    for target in workflow.dag_settings.targets
)
