"""From the user's files to a checked plan and calibrated cameras."""

SYNTHETIC = peek("synthetic") if isinstance(peek("synthetic"), dict) else None

# The check runs again when any file that it read, or would now find, has changed. Merely removing
# its output would not do: a result that is asked for by name would then count as up to date.
CHANGED = paths.WORK / "inputs-changed"
if workflow.is_main_process:
    last = paths.CHECKED.exists() and read_checked(paths.CHECKED.stat().st_mtime_ns)
    if not last or last["overrides"] != dict(config) or last["stamps"] != stamps(last["watched"]):
        paths.CHECKED.unlink(missing_ok=True)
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
        paths.log("synthesize/rig"),
    conda:
        ENV
    resources:
        mem_mb=1000,
        runtime=10,
    shell:
        script("synthesize", "folder=synthetic rig=1")


rule synthesize:
    output:
        touch(r"synthetic/.filmed/mouse{index,\d+}-{steps,\d+}-{seed,\d+}"),
    log:
        paths.log("synthesize/mouse{index}-{steps}-{seed}"),
    conda:
        ENV
    resources:
        mem_mb=2000,
        runtime=60,
    shell:
        "rm -f synthetic/.filmed/mouse{wildcards.index}-*; " + script(
            "synthesize",
            "folder=synthetic index={wildcards.index} steps={wildcards.steps} seed={wildcards.seed}",
        )


checkpoint check:
    input:
        get_synthetic,
        CHANGED,
    output:
        paths.CHECKED,
    log:
        paths.log("check"),
    conda:
        ENV
    resources:
        mem_mb=1000,
        runtime=60,
    params:
        overrides=lambda wildcards: json.dumps(dict(config)),
    shell:
        script("check", "overrides={params.overrides:q}")


def get_nothing_until_checked(wildcards):
    checkpoints.check.get()
    return []


checkpoint compile_gsplat:
    """Build gsplat once, before jobs could collide on it. As a checkpoint, it outdates nothing."""
    input:
        get_nothing_until_checked,
    output:
        touch(paths.WORK / "gsplat-compiled"),
    log:
        paths.log("compile_gsplat"),
    conda:
        ENV
    threads: 8
    resources:
        mem_mb=32000,
        runtime=60,
        gpu=GPUS,
    shell:
        script("compile_gsplat")


rule calibrate:
    input:
        after_check(paths.rig_file("{rig}", "calibration.json")),
    output:
        paths.rig_file("{rig}", "cameras.json"),
    log:
        paths.log("calibrate/{rig}"),
    conda:
        ENV
    resources:
        mem_mb=1000,
        runtime=10,
    shell:
        script("calibrate", "rig={wildcards.rig:q}")
