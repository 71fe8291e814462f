from survite_bench.processes.machine import default_jobs as default_jobs
from survite_bench.processes.machine import describe_machine as describe_machine
