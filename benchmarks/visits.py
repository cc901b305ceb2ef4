"""A continuous-time fit beside R's msm, from the same starting values, on the case large_visits.

    python benchmarks/visits.py [RSCRIPT]

The first fit by hmmx is not timed, since it may compile.
"""

import subprocess
import sys

import numpy as np
from statistical import case, timed

import hmmx

RATE, MEANS, START = 0.2, [0.3, 2.2, 5.4], [0.5, 0.3, 0.2]

MSM = """
suppressMessages(library(msm))
d <- read.csv(commandArgs(TRUE)[1])
families <- lapply(c({means}), function(mean) do.call(hmmNorm, list(mean = mean, sd = 1)))
seconds <- system.time(found <- msm(
  y ~ time, subject = subject, data = d, qmatrix = {rate} * (1 - diag(3)), hmodel = families,
  initprobs = c({start}), hessian = FALSE, control = list(fnscale = 40000, maxit = 1000)))
cat(seconds[["elapsed"]], sprintf("%.6f", logLik(found)))
"""


def main(rscript="Rscript"):
    found = case("large_visits")
    emissions = hmmx.Gaussian(MEANS, [1, 1, 1])
    model = hmmx.HMM(START, hmmx.Rates(np.full((3, 3), RATE)), emissions, columns="y")
    for _ in range(2):
        seconds, fit = timed(hmmx.fit, found.data, model, fixed="start")
    script = MSM.format(rate=RATE, means=str(MEANS)[1:-1], start=str(START)[1:-1])
    command = [rscript, "-", found.file]
    answer = subprocess.run(command, input=script, capture_output=True, text=True, check=True)
    theirs, score = map(float, answer.stdout.split())
    print(f"hmmx reaches {fit.log_likelihood:.4f} in {seconds:.3f} s,")
    print(f"and msm {score:.4f} in {theirs:.1f} s: {theirs / seconds:.0f} times as long.")


if __name__ == "__main__":
    main(*sys.argv[1:])
