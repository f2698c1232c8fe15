"""From the user's files to a checked plan and calibrated cameras."""

from ethosplat.stages.replaced import changed_files
from ethosplat.project.watching import stamps, surroundings

SYNTHETIC = peek("synthetic") if isinstance(peek("synthetic"), dict) else None

# The check runs again when any file that it read, or would now find, has changed. Merely removing
# its output would not do: a result that is asked for by name would then count as up to date.
CHANGED = paths.WORK / "inputs-changed"
OVERRIDES = json.dumps(dict(config))


def check_holds():
    if not paths.CHECKED.exists():
        return False
    last = read_summary(paths.CHECKED)
    written = [paths.CANDIDATES, CHANGED, paths.settings("masks")]
    for name, rig in last["recordings"].items():
        written += [paths.manifest(name), paths.spec(name, 0), paths.rig_file(rig, "calibration.json")]
    return (
        (last["overrides"], last["surroundings"]) == (dict(config), surroundings())
        and not last["unfinished"]
        # A GPU is probed for every run: a driver, a package or another user may have changed it.
        and (workflow.output_settings.dryrun or not (GPU_IN_QUESTION or last["device"] == "cuda"))
        and False
        and not changed_files(last["model"])
        and all(file.exists() for file in written)
    )


if workflow.is_main_process and not check_holds():
    CHANGED.parent.mkdir(parents=True, exist_ok=True)
    CHANGED.write_text(str(time.time_ns()))  # Snakemake compares small files by content.


def synthetic_settings():
    return {"animals": 3, "steps": 720, "seed": 0} | SYNTHETIC


def get_synthetic(wildcards):
    """The synthetic cohort, if the config asks for one. The check reports faulty settings."""
    if SYNTHETIC is None or not all(type(v) is int for v in synthetic_settings().values()):
        return []
    name = "synthetic/.filmed/mouse{index}-{steps}-{seed}"
    settings = synthetic_settings()
    mice = [name.format(index=k + 1, **settings) for k in range(settings["animals"])]
    return ["synthetic/calibration.toml", *mice]


rule synthesize_rig:
    output:
        "synthetic/calibration.toml",
    log:
        log_file("synthesize/rig"),
    conda:
        ENV
    resources:
        **needs("synthesize_rig"),
    shell:
        script("synthesize", "folder=synthetic rig=1")


rule synthesize:
    output:
        touch(r"synthetic/.filmed/mouse{index,\d+}-{steps,\d+}-{seed,\d+}"),
    log:
        log_file("synthesize/mouse{index}-{steps}-{seed}"),
    conda:
        ENV
    resources:
        **needs("synthesize"),
    shell:
        "rm -f synthetic/.filmed/mouse{wildcards.index}-*; " + script(
            "synthesize",
            "folder=synthetic index={wildcards.index} steps={wildcards.steps} seed={wildcards.seed}",
        )


checkpoint check:
    """Runs where the workflow does, since it may have to download weights."""
    input:
        get_synthetic,
        CHANGED,
    output:
        paths.CHECKED,
    log:
        log_file("check"),
    localrule: True
    retries: 0
    conda:
        ENV
    resources:
        **needs("check"),
    params:
        overrides=lambda wildcards: OVERRIDES,
        cluster=lambda wildcards: int(not runs_here()),
    shell:
        script("check", "overrides={params.overrides:q} cluster={params.cluster}", online=True)


rule calibrate:
    input:
        once(checked, paths.rig_file("{rig}", "calibration.json")),
    output:
        paths.rig_file("{rig}", "cameras.json"),
    log:
        log_file("calibrate/{rig}"),
    localrule: True
    conda:
        ENV
    resources:
        **needs("calibrate"),
    shell:
        script("calibrate", RIG)


rule compile:
    """Build the kernels once, before jobs would each build them. On a cluster, probe a GPU."""
    output:
        touch(paths.WORK / f"compiled-{DEVICE}"),
    log:
        log_file("compile"),
    conda:
        ENV
    threads: lambda wildcards: 8 if may_use_gpu() else 1
    resources:
        **(needs("compile") | ({"mem_mb": 32000, "runtime": 90} if DEVICE == "cuda" else {})),
    params:
        gpu=lambda wildcards: int(may_use_gpu()),
    shell:
        "export MAX_JOBS={threads}; " + script("compile", "gpu={params.gpu}")


rule prepare:
    """Leave nothing for later jobs to download or build."""
    input:
        rules.compile.output,
    log:
        log_file("prepare"),
    localrule: True
    retries: 0
    conda:
        ENV
    resources:
        **needs("prepare"),
    params:
        overrides=lambda wildcards: OVERRIDES,
    shell:
        script("prepare", "overrides={params.overrides:q}", online=True)
