"""Keypoint files, laid out as each tool writes them."""

import h5py
import numpy as np
import pandas as pd
from scipy.io import savemat

PARTS = ["nose", "left_ear", "tail base"]


def deeplabcut(path, points, confidence=0.9, names=PARTS, animals=None, unseen=np.nan):
    """With `animals`, the first is seen and the others never are."""
    values = np.dstack([points, np.broadcast_to(confidence, points.shape[:2])])
    values = values.reshape(len(points), -1)
    levels = {"scorer": ["net"], "individuals": animals, "bodyparts": names}
    levels = {k: v for k, v in levels.items() if v} | {"coords": ["x", "y", "likelihood"]}
    columns = pd.MultiIndex.from_product(levels.values(), names=list(levels))
    table = pd.DataFrame(unseen, range(len(points)), columns)
    table.iloc[:, : values.shape[1]] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        table.to_csv(path)
    else:
        table.to_hdf(path, key="df_with_missing", format="table")
    return path


def sleap(path, animals, **csv_options):
    """`animals` holds each frame's list of (pixels, score), with no score for a correction."""
    import sleap_io as sio

    skeleton, video = sio.Skeleton(list(PARTS)), sio.Video("gone.mp4", open_backend=False)
    tracks = [sio.Track("one"), sio.Track("two")]

    def instance(points, score, track):
        if score is None:
            return sio.Instance.from_numpy(points, skeleton, track=track)
        scores = np.full(len(points), score)
        return sio.PredictedInstance.from_numpy(points, skeleton, scores, score, track=track)

    frames = [
        sio.LabeledFrame(video, n, [instance(*a, tracks[(n + k) % 2]) for k, a in enumerate(own)])
        for n, own in animals.items()
    ]
    save = {".slp": sio.save_slp, ".h5": sio.save_analysis_h5, ".csv": sio.save_csv}[path.suffix]
    save(sio.Labels(frames, tracks=tracks), str(path), **csv_options)
    return path


def anipose(path, points, axes=None, center=(0, 0, 0), stated=True):
    axes, columns = np.eye(3) if axes is None else axes, {}
    for name, own in zip(PARTS, (points @ axes.T - center).swapaxes(0, 1), strict=True):
        columns |= {f"{name}_{axis}": own[:, k] for k, axis in enumerate("xyz")}
        columns |= {f"{name}_error": 1.5, f"{name}_ncams": 3.0, f"{name}_score": 0.9}
    if stated:
        columns |= {f"M_{i}{j}": axes[i, j] for i in range(3) for j in range(3)}
        columns |= {f"center_{i}": center[i] for i in range(3)}
    pd.DataFrame(columns | {"fnum": range(len(points))}).to_csv(path, index=False)
    return path


def dannce(path, points, ids, v73=False):
    arrays = {"pred": points.swapaxes(1, 2), "p_max": np.full(points.shape[:2], 0.05)}
    arrays["sampleID"], skeleton = np.array([ids], float), path.with_name("my_skeleton.mat")
    if not v73:
        savemat(path, arrays)
        savemat(skeleton, {"joint_names": np.array(PARTS, object)})
        return path
    with h5py.File(path, "w", userblock_size=512) as file:
        file.update({name: array.T for name, array in arrays.items()})
    with h5py.File(skeleton, "w", userblock_size=512) as file:
        texts = [file.create_dataset(n, data=np.array([[*map(ord, n)]], "u2").T) for n in PARTS]
        file["joint_names"] = np.array([[text.ref for text in texts]], h5py.ref_dtype)
    return path


def points3d(path, points):
    with h5py.File(path, "w") as file:
        file["tracks"] = points[:, None]
    return path
