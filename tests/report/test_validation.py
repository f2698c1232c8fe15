from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from relative import HERE
from report.rod import VALIDATION

from ethosplat.io.labels import Bout, ScoredBout
from ethosplat.report.pages import validation
from ethosplat.report.pages.templating import TEMPLATES
from ethosplat.store.files import write_json

RESULT = VALIDATION | {"behaviors": ["rear", "walk"], "features": "embedding", "macro_f1": 0.5}
NEWER = RESULT | {"budget_error": [0.034, None], "in_use": True}
LINEAR = {"supervised": True, "behaviors": ["rear", "walk"]}
NETWORK = LINEAR | {"method": "network", "echoes": {}}


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plan = SimpleNamespace(skipped={}, project=HERE, classifier="d")
    plan.config = SimpleNamespace(model=SimpleNamespace(name="default"))
    plan.annotations = {"good": SimpleNamespace(anonymous=False)}

    def render(results, classifier, labels=None, named=False):
        write_json(HERE.validation, results)
        classifier = classifier | {"notes": []}
        found = validation.describe_validation(plan, labels or {}, classifier, Path())
        text = TEMPLATES.get_template("behavior.html.j2").render(
            found,
            **dict.fromkeys(["recordings", "animals", "excluded", "archived", "clips"], ()),
            classifier=classifier,
            config=plan.config,
            motif_set={"named": named},
            colors=[],
            together={},
            least={"f1": 0.7},
            pages={"behavior": "Behavior"},
            page="behavior",
            base="",
            version="",
        )
        return text, found["validated"]

    return render


def test_the_classifier_in_use_is_named_and_has_budget_errors(page):
    text, validated = page([NEWER, NEWER | {"features": "hull", "in_use": False}], NETWORK)
    assert validated["features"] == "embedding"
    assert "The classifier in use:<br>embedding" in text and "For comparison:<br>plain hull" in text
    assert '0.500</td><td class="number">3.4%' in text
    table = pd.read_csv("validation.csv")
    assert table["in_use"].tolist() == [True, True, False, False]
    assert table["budget_error"][0] == 0.034


def test_a_linear_classifier_gets_its_own_scores_and_never_a_newer_ones(page):
    text, validated = page([RESULT], LINEAR)
    assert validated["macro_f1"] == 0.5 and "results/models/default/behavior-d.safetensors" in text
    text, validated = page([NEWER | {"in_use": False}], LINEAR)
    assert validated is None and "The newer classifier, not in use" in text


def test_an_older_circular_f1_is_withdrawn(page, monkeypatch):
    monkeypatch.setattr(validation, "echoes_of", lambda *_: {"good": "motifs"})
    text, validated = page([RESULT], LINEAR, {"good": [Bout(0, 1, "rear")]})
    assert validated is None and "0.500" not in text
    assert "has no F1" in text and "own motifs, to the step" in text


def test_the_page_says_why_there_is_no_f1(page):
    text, _ = page([], NETWORK, {"good": [ScoredBout(0, 1, "rear", "accepted")]})
    assert "has no F1" in text and "accepted predictions agree with it" in text
    assert "These get no F1" in page([], {"supervised": False}, named=True)[0]


def test_a_frame_rate_without_labels_is_named():
    rates, taught = {"a": 30, "b": 25, "c": 15, "d": 100}, NETWORK | {"trained_on": {"a": [0, 9]}}
    assert "like that of c (15 fps), d (100 fps)." in validation.rate_notes(rates, taught)[0]
    assert not validation.rate_notes(rates, taught | {"trained_on": dict.fromkeys("acd")})
    assert not validation.rate_notes(rates, taught | {"trained_on": {"elsewhere": [0, 9]}})
