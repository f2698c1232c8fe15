"""What comes before the check: filming the demo, compiling and downloading."""

SYNTHETIC = peek("synthetic") if isinstance(peek("synthetic"), dict) else None


def get_synthetic(wildcards):
    """The synthetic cohort, if the config asks for one. The check reports faulty settings."""
    settings = {"animals": 3, "steps": 720, "seed": 0, "pair_steps": 0} | (SYNTHETIC or {})
    if SYNTHETIC is None or not all(type(value) is int for value in settings.values()):
        return []
    name = "synthetic/.filmed/mouse{index}-{steps}-{seed}"
    mice = [name.format(index=k + 1, **settings) for k in range(settings["animals"])]
    pair = ["synthetic/.filmed/pair-{pair_steps}-{seed}".format(**settings)]
    return ["synthetic/calibration.toml", *mice, *(pair if settings["pair_steps"] > 0 else [])]


rule synthesize_rig:
    output:
        "synthetic/calibration.toml",
    log:
        log_file("synthesize_rig"),
    conda:
        get_environment
    resources:
        **needs("synthesize_rig"),
    params:
        arguments=arguments("synthesize_rig"),
    shell:
        script()


rule synthesize:
    output:
        touch(r"synthetic/.filmed/mouse{index,\d+}-{steps,\d+}-{seed,\d+}"),
    log:
        log_file("synthesize/{index}/{steps}/{seed}"),
    conda:
        get_environment
    resources:
        **needs("synthesize"),
    params:
        arguments=arguments(
            "synthesize/{index}/{steps}/{seed}",
            lambda wildcards: {name: int(value) for name, value in wildcards.items()},
        ),
    shell:
        script()


use rule synthesize as synthesize_pair with:
    output:
        touch(r"synthetic/.filmed/pair-{steps,\d+}-{seed,\d+}"),
    log:
        log_file("synthesize_pair/{steps}/{seed}"),
    params:
        arguments=arguments(
            "synthesize_pair/{steps}/{seed}",
            lambda wildcards: {name: int(value) for name, value in wildcards.items()},
        ),


rule compile:
    """Build the kernels once, before jobs would each build them. On a cluster, probe a GPU."""
    output:
        touch(PROJECT.work / f"compiled-{DEVICE}"),
    log:
        log_file("compile"),
    conda:
        get_environment
    threads: lambda wildcards: 8 if may_use_gpu() else 1
    resources:
        **(needs("compile") | ({"mem_mb": 32000, "runtime": 90} if DEVICE == "cuda" else {})),
    params:
        arguments=arguments(
            "compile", lambda wildcards: {"device": DEVICE if may_use_gpu() else "cpu"}
        ),
    shell:
        "export MAX_JOBS={threads}; " + script()


rule prepare:
    """Leave nothing for later jobs to download or build."""
    input:
        rules.compile.output,
    log:
        log_file("prepare"),
    localrule: True
    retries: 0
    conda:
        get_environment
    resources:
        **needs("prepare"),
    params:
        arguments=arguments("prepare", lambda wildcards: {"overrides": OVERRIDES}),
    shell:
        script(online=True)
