import pytest

import survite_bench as sb
from survite_bench.plugins.registry import construct_method, find
from survite_bench.runner.draws import Replicate
from survite_bench.runner.plan import plan_scenarios
from survite_bench.studies.builtin import STUDIES
from survite_bench.studies.study import load_study


@pytest.mark.parametrize("name", STUDIES)
def test_built_in_studies_resolve(name):
    study, folder = load_study(name)
    for entry in [row for row in study.pooled() + study.rows() if not row.is_selector]:
        construct_method(entry.name, find("method", entry.name).load(), entry.params)
    for scenario in plan_scenarios(study, folder)[:3]:
        truth = Replicate(scenario.record, scenario.dataset, 0, study.seed).truth
        assert truth.metadata["spread"] > 0 or truth.arrays["pseudo_outcome"].std() > 0


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"methods": ["coxx"]}, "Unknown method 'coxx'. Did you mean 'cox'"),
        ({"methods": '[{ name = "sound", params = { scael = 2 } }]'}, "Did you mean 'scale'"),
        (
            {"methods": '[{ name = "sound", params = { scale = "big" } }]'},
            "scale: Input should be a valid num",
        ),
        ({"methods": '[{ name = "sound", lable = "a" }]'}, "Did you mean 'label'"),
        ({"methods": ["sound", "sound"]}, "2 methods are labelled 'sound'"),
        ({"methods": '[{ name = "sound", label = "oracle" }]'}, "reference row"),
        ({"methods": []}, "methods: List should have at least 1"),
        ({"top": "replicate = 2"}, "Did you mean 'replicates'"),
        ({"top": "replicates = 0"}, "replicates: Input should be greater than 0"),
        ({"top": "replicates = 1000001"}, "the limit is 1,000,000"),
        ({"top": "replicates = "}, "not valid TOML.*line 1"),
        ({"top": 'metrics = ["pehee"]'}, "Did you mean 'pehe'"),
        ({"dials": "confonding = 1"}, "Did you mean 'confounding'"),
        ({"scenario": "sweep = { prior_coverage = [0, 2] }"}, "prior_coverage: Input should be less than"),
        ({"scenario": "sweep = { prior_coverage = [1, 1.0] }"}, "appears twice"),
        ({"scenario": "sweep = { n = [300] }"}, "both params and sweep"),
        ({"scenario": 'estimand = { kind = "rmts" }'}, "'rmst', 'survival_probability', 'mean'"),
        ({"scenario": 'estimand = { kind = "rmst", horizon = 1e9 }'}, "Both arms support a horizon of up to"),
    ],
)
def test_a_bad_study_gets_one_message_before_any_fit(project, study, message):
    project.method("sound")
    with pytest.raises(sb.InputError, match=message):
        sb.run(project.study(**{"methods": ["sound"]} | study), in_process=True)
    assert project.fits() == []


def test_a_huge_sweep_is_refused_without_being_expanded(project):
    sweep = ", ".join(f"dial{index} = {list(range(100))}" for index in range(9))
    with pytest.raises(sb.InputError, match="limit is 1,000,000"):
        load_study(project.study(["cox"], scenario=f"sweep = {{ {sweep} }}"))


def test_a_misspelt_study_or_option_names_the_nearest():
    with pytest.raises(sb.InputError, match="Did you mean 'leaderboard'"):
        sb.run("leaderbord")
    with pytest.raises(sb.InputError, match="Did you mean 'replicates'"):
        sb.run("quick", replicate=3)
    with pytest.raises(sb.InputError, match="I from 1 to N"):
        sb.run("quick", shard="0/4")


def test_a_study_saved_on_windows_reads_the_same(project):
    path = project.study(["cox"])
    clean = load_study(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_study(path) == clean


def test_a_listed_method_keeps_its_parameters_when_it_is_chosen():
    chosen = load_study("paper")[0].overriding(["cdnepk_paper", "csf"]).methods
    assert [(entry.name, entry.params) for entry in chosen] == [("cdnepk", {"preset": "paper"}), ("csf", {})]
