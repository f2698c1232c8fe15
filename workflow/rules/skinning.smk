"""A reposable mesh for each animal, if the config asks for one."""

SKIN = paths.skin("{recording}", "{digest}")
ANIMATION = paths.animation("{recording}")


rule learn_skin:
    input:
        [store(name) for name in ("masks", "track", "splats", "keypoints")],
    output:
        SKIN,
    log:
        log_file("learn_skin/{recording}-{digest}"),
    wildcard_constraints:
        recording=unfinished(SKIN),
        digest="[0-9a-f]{12}",
    conda:
        ENV
    resources:
        **needs("learn_skin"),
    shell:
        script("learn_skin", RECORDING + " digest={wildcards.digest}")


def skin_of(wildcards):
    """The recording that taught the job's skin, and the skin's digest."""
    if wildcards.recording not in admitted()["skins"]:
        raise WorkflowError(f"{wildcards.recording} gets no skin. See `skinning` in the config.")
    return admitted()["skins"][wildcards.recording]


rule skeleton:
    input:
        lambda wildcards: paths.skin(*skin_of(wildcards)),
        [store(name) for name in ("track", "keypoints")],
    output:
        store("skeleton"),
        paths.recording_file("{recording}", "joint_angles.csv"),
    log:
        log_file("skeleton/{recording}"),
    conda:
        ENV
    resources:
        **needs("skeleton"),
    params:
        teacher=lambda wildcards: skin_of(wildcards)[0],
        digest=lambda wildcards: skin_of(wildcards)[1],
    shell:
        script("skeleton", RECORDING + " teacher={params.teacher:q} digest={params.digest}")


rule animate:
    input:
        [store(name) for name in ("masks", "track", "skeleton")],
    output:
        ANIMATION,
        paths.recording_file("{recording}", "skin.glb"),
    log:
        log_file("animate/{recording}"),
    conda:
        ENV
    resources:
        **needs("animate"),
    shell:
        script("animate", RECORDING)


def get_skin_targets():
    skins = admitted()["skins"]
    wanted = expand([*rules.skeleton.output, *rules.animate.output], recording=list(skins))
    return [*wanted, *{paths.skin(*skin) for skin in skins.values()}]
