# The R half of grf_csf.py, which runs it in a folder that holds the inputs as raw doubles:
#   Rscript grf_csf.R fit COLUMNS THREADS TARGET TREES SEED    writes `forest` and `seconds`
#   Rscript grf_csf.R effect COLUMNS THREADS                   writes `effect`
#   Rscript grf_csf.R variance COLUMNS THREADS                 writes `effect` and `variance`
if (!requireNamespace("grf", quietly = TRUE)) quit(status = 3)

arguments <- commandArgs(trailingOnly = TRUE)
task <- arguments[1]
threads <- as.integer(arguments[3])
numbers <- function(name) readBin(name, "double", file.size(name) / 8)
features <- matrix(numbers("features"), ncol = as.integer(arguments[2]), byrow = TRUE)

if (task == "fit") {
  spent <- system.time(
    forest <- grf::causal_survival_forest(
      features, numbers("time"), numbers("treatment"), numbers("event"),
      target = arguments[4], horizon = numbers("horizon"), failure.times = numbers("grid"),
      num.trees = as.integer(arguments[5]), seed = as.integer(arguments[6]), num.threads = threads,
      # Nothing reads the training rows' own effects, so grf is not charged for them.
      compute.oob.predictions = FALSE
    )
  )
  writeBin(spent[["user.self"]] + spent[["sys.self"]], "seconds")
  output <- file("forest", "wb")
  serialize(forest, output, xdr = FALSE)
  close(output)
} else {
  answer <- predict(readRDS("forest"), features, num.threads = threads, estimate.variance = task == "variance")
  writeBin(answer$predictions, "effect")
  if (task == "variance") writeBin(answer$variance.estimates, "variance")
}
