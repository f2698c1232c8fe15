"""One rule for each row of the table of stages: see src/ethosplat/stages/table.py."""


def scheduled(pattern, wildcards):
    """What the schedule says of a job. One that is asked for by its rule's name may be current."""
    job = pattern.format(**wildcards)
    return schedule_of(job)["jobs"].get(job, {"after": [], "forced": False})


def get_awaited(pattern, gpu):
    return lambda wildcards: [*map(RUN.done, scheduled(pattern, wildcards)["after"]), *PROBED * gpu]


def get_arguments(stage, pattern):
    def get(wildcards):
        forced = scheduled(pattern, wildcards)["forced"]
        return {"gpu": "gpu" in NEEDS[row_of(stage.name, wildcards)], "forced": forced}

    return arguments(pattern, get)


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
        priority: in_turn(stage, pattern)
        conda:
            get_environment
        threads: shared_cores(stage)
        resources:
            **needs(stage.name),
        params:
            arguments=get_arguments(stage, pattern),
        shell:
            script()


def get_writers(wildcards):
    """The jobs that bring a result up to date. That it exists says nothing, so it is forced."""
    path = PROJECT.results / wildcards.path
    if path.is_dir() or path.suffix == ".zarr":
        raise WorkflowError(f"{path} is a folder. Name a file in it, such as a store's zarr.json.")
    workflow.dag.forcefiles.add(str(path))
    for gate in ("check", "admit"):
        jobs = schedule(gate)["jobs"]
        writers = [job for job in jobs if any(map(path.is_relative_to, jobs[job]["writes"]))]
        if writers and all(schedule_of(job) is schedule(gate) for job in writers):
            return list(map(RUN.done, writers))
    name = path.parts[1]
    if problems := schedule("admit")["excluded"].get(name):
        raise WorkflowError(f"Recording {name} cannot run. {' '.join(problems)}")
    if not path.exists():
        raise WorkflowError(f"No job makes {path}. See `ethosplat status`.")
    return []


rule result:
    """Stands for a file that is asked for by its path. It does nothing to that file."""
    input:
        get_writers,
    output:
        update(str(PROJECT.results / "{path,(?!work/).+}")),
    localrule: True
