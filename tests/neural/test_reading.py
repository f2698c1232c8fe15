from datetime import UTC, datetime

import numpy as np
import pytest

from ethosplat.errors import InputError
from ethosplat.io.signals import activity
from ethosplat.io.signals.reading import Source, read_activity, read_events, read_pulses

SPIKES = {"a": [0.5, 1.25, 2.125], "b": [0.75, 3.0]}


@pytest.fixture
def saved(tmp_path):
    def save(text, part=""):
        (tmp_path / "s.csv").write_text(text, encoding="utf-8")
        return Source(tmp_path / "s.csv", part)

    return save


def trains(spikes):
    return {name: own.tolist() for name, own in zip(spikes.names, spikes.times, strict=True)}


@pytest.mark.parametrize(
    "text",
    [
        "unit,time\na,0.5\nb,0.75\na,1.25\na,2.125\nb,3\n",
        "\ufeffDay 1\n\nSpike Time (s);Cluster ID;amp\n2,125; a ;1\n;;\n0,5;a;1\n1,25;a;2\n"
        "Spike Time (s);Cluster ID;amp\n0,75;b;1\n3;b;1\n",
        "neuron\ttime_ms\na\t500\na\t1250\na\t2125\nb\t750\nb\t3000\n",
        "channel,cell,time\n1,a,0.5\n1,b,0.75\n1,A,1.25\n1,a,2.125\n1,b,3\n,Total,7.625\n",
        "a,b\n0.5,0.75\n1.25,3\n2.125,\n",
    ],
)
def test_spikes_long_and_wide(saved, text):
    assert trains(read_activity(saved(text))) == SPIKES


@pytest.mark.parametrize(
    "text",
    [
        ",frame,Time,G,iso,remark\n0,1,0.1,1,4,checked\n1,2,0.2,2,NA\n2,3,0.3,3,6\n",
        "time,roi,dF/F\n0.1,G,1\n0.2,G,2\n0.3,G,3\n0.1,iso,4\n0.3,iso,6\n",
    ],
)
def test_traces_long_and_wide(saved, text):
    traces = read_activity(saved(text))
    assert traces.names == ["G", "iso"] and traces.times.tolist() == [0.1, 0.2, 0.3]
    np.testing.assert_array_equal(traces.values, [[1, 4], [2, np.nan], [3, 6]])
    assert read_activity(saved(text, "g")).values.tolist() == [[1], [2], [3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n3,1\n2,5\n", "no column named `time`"),
        ("0.1,3\n0.2,5\n", "no column named `time`"),
        ("unit,time\na,1\na,soon\n", "line 3: `time` is 'soon'"),
        ("unit,time\na,1\n,2\n", "line 3: `unit` has no value"),
        ("unit;time\na;1,250\na;2,500\n", "may separate thousands"),
        ("time,a\n1,1\n1,2\n", "sample 2 is at 1 s"),
        ("who,time\n" + "".join(f"1,{1.2**k}\n" for k in range(30)), "as uneven as spikes"),
        ("unit,time\n", "holds no spikes"),
        ("Channel,Unit,Timestamp\n1,2,0.1\n1,1,0.5\n2,1,0.7\n", "`1` has more than one `channel`"),
        ("unit,time,value\na,1,1\na,2,1\na,1,2\n", "line 4: that unit already has"),
        ("unit,time,ca\n" + "".join(f"a,{k},1\n" for k in range(30)), "those of a sampled trace"),
    ],
)
def test_a_bad_table_names_its_fault(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_activity(saved(text))


def test_units_and_events_that_are_numbers_keep_their_spelling(saved):
    spikes = read_activity(saved("unit,time\n01,0.5\n1,0.75\n1.10,1.5\n01,2\n"))
    assert trains(spikes) == {"01": [0.5, 2], "1": [0.75], "1.10": [1.5]}
    events = read_events(saved("time,code\n0.5,7\n1.5,12\n"))
    assert {name: own.tolist() for name, own in events.items()} == {"7": [0.5], "12": [1.5]}


def test_too_many_units_are_refused(saved, monkeypatch):
    monkeypatch.setattr(activity, "MAX_UNITS", 1)
    with pytest.raises(InputError, match="of 2 units, and the limits"):
        read_activity(saved("unit,time\na,1\nb,2\n"))


def test_events_and_pulses(saved):
    events = read_events(saved("Onset (ms),Event\n2000,tone\n1000,tone\n1500,NA\n"))
    assert {name: own.tolist() for name, own in events.items()} == {"tone": [1, 2], "NA": [1.5]}
    assert read_events(saved("time\n0,5\n1,25\n"))["event"].tolist() == [0.5, 1.25]
    assert read_pulses(saved("1.5\n0.5\n2.75\n")).values.tolist() == [0.5, 1.5, 2.75]
    assert read_pulses(saved("line,time_ms\n1,500\n1,900\n")).values.tolist() == [0.5, 0.9]
    assert read_pulses(saved("Frame\n12\n40\n")).in_frames


@pytest.fixture
def phy(tmp_path):
    folder = tmp_path / "sorted #1"
    folder.mkdir()
    np.save(folder / "spike_times.npy", np.array([[10], [20], [30], [40], [50]], np.uint64))
    np.save(folder / "spike_templates.npy", np.zeros(5, np.int32))
    np.save(folder / "spike_clusters.npy", np.array([7, 2, 7, 3, 9], np.int32))
    program = "raise SystemExit\r\ndat_path = 'D:\\Müller\\x.bin'\r\nsample_rate = 20.\r\n"
    (folder / "params.py").write_bytes(program.encode("cp1252"))
    (folder / "cluster_KSLabel.tsv").write_text("cluster_id\tKSLabel\n2\tmua\n3\tgood\n7\tmua\n")
    (folder / "cluster_group.tsv").write_text("cluster_id\tgroup\n3\tnoise\n7\tgood\n")
    return folder


def test_phy_follows_the_curation_and_never_runs_its_parameters(phy):
    spikes = read_activity(Source.of(phy.parent, phy.name))
    assert trains(spikes) == {"2": [1], "7": [0.5, 1.5], "9": [2.5]}
    assert spikes.labels == ["mua", "good", "unsorted"]
    assert read_activity(Source.of(phy.parent, f"{phy.name}#Good+mua")).names == ["2", "7"]
    with pytest.raises(InputError, match="labeled good, mua, noise, unsorted"):
        read_activity(Source(phy, "best"))
    with pytest.raises(InputError, match="has no label `mau`"):
        read_activity(Source(phy, "good+mau"))


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("params.py", "sample_rate = 20 * 1000", "no rate as a number"),
        ("spike_clusters.npy", np.arange(4), "has 4 spikes, but spike_times.npy has 5"),
        ("spike_times.npy", np.arange(5) / 3, "may count seconds"),
        ("spike_times.npy", "text", "cannot be read as numbers"),
    ],
)
def test_a_bad_phy_folder(phy, file, content, message):
    (phy / file).write_text(content) if isinstance(content, str) else np.save(phy / file, content)
    with pytest.raises(InputError, match=message):
        read_activity(Source(phy))


def test_nwb(tmp_path):
    from pynwb import NWBHDF5IO, TimeSeries
    from pynwb.ophys import DfOverF
    from pynwb.testing.mock import file, ophys

    session = file.mock_NWBFile(session_start_time=datetime(2025, 1, 1, tzinfo=UTC))
    session.add_unit_column("quality", "")
    session.add_unit(
        id=4, spike_times=SPIKES["a"], quality="good", obs_intervals=[[0.0, 1.0], [2.0, 4.0]]
    )
    session.add_unit(id=5, spike_times=[1.0], quality="noise", obs_intervals=[[0.0, 4.0]])
    session.add_unit(id=6, spike_times=[], quality="mua", obs_intervals=[[0.0, 4.0]])
    probe = session.create_device(name="probe")
    session.create_electrode_group(name="probe", description="", location="CA1", device=probe)
    volts = [5, 0.1, 4.9, 5, 0, 4.8]
    session.add_stimulus(TimeSeries(name="lamp", data=volts, unit="V", timestamps=np.arange(6.0)))
    session.add_stimulus(
        TimeSeries(name="shot", data=[0, 1, 2], unit="", timestamps=np.arange(3.0))
    )
    session.add_trial(start_time=1.0, stop_time=2.0)
    line = TimeSeries(name="ttl", data=[5, 0, 5, 5, 0, 4.9], unit="V", rate=10.0, starting_time=1.0)
    session.add_acquisition(line)
    cells = ophys.mock_PlaneSegmentation(nwbfile=session, n_rois=3)
    session.processing["ophys"].add(holder := DfOverF())
    rois = cells.create_roi_table_region("", [2, 0])
    data = np.arange(8.0).reshape(4, 2)
    holder.create_roi_response_series(
        name="dff", data=data, rois=rois, unit="1", conversion=2.0, rate=2.0
    )
    with NWBHDF5IO(path := tmp_path / "s.nwb", "w") as output:
        output.write(session)

    spikes = read_activity(Source(path))
    assert trains(spikes) == {"4": SPIKES["a"], "6": []}
    np.testing.assert_array_equal(spikes.binned(0, np.arange(5.0)), [1, np.nan, 1, 0])
    traces = read_activity(Source(path, "DfOverF"))
    assert traces.names == ["2", "0"] and traces.times.tolist() == [0, 0.5, 1, 1.5]
    assert traces.values[1].tolist() == [4, 6]
    assert read_events(Source(path))["trials"].tolist() == [1]
    assert read_pulses(Source(path, "ttl")).values.tolist() == [1.2, 1.5]
    assert read_pulses(Source(path, "lamp")).values.tolist() == [2, 5]
    assert read_pulses(Source(path, "shot")).values.tolist() == [0, 1, 2]
    with pytest.raises(InputError, match=r"nothing named `raw`.*ophys/DfOverF/dff"):
        read_activity(Source(path, "raw"))
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="cannot be read as NWB"):
        read_activity(Source(path))


def test_a_trace_is_averaged_over_bins_and_a_gap_stays_missing(tmp_path):
    times = np.delete(np.arange(0.05, 6, 0.1), slice(20, 40))
    traces = activity.Traces.of(tmp_path, ["a"], times, times[:, None])
    wanted = [0.5, 1.5, np.nan, np.nan, 4.5, 5.5, np.nan]
    np.testing.assert_allclose(traces.binned(0, np.arange(8.0)), wanted, rtol=1e-6)
