import subprocess
import sys


def test_the_linear_models_and_the_pretrained_network_load_no_slow_library():
    script = """
import sys, survite_bench as sb
data = sb.SurvivalData([[1], [2], [3], [4]], [0, 1, 0, 1], [1, 2, 3, 4], [1, 1, 1, 1])
sb.make_method("cox"), sb.make_method("aft")
sb.make_method("pretrained").fit(data, sb.Context(sb.RMST(2))).predict_interval(data.X)
assert not {"torch", "sksurv", "lifelines"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
