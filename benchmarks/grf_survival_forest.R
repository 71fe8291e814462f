# The R half of grf_survival_forest.py, which runs it in a folder that holds the inputs as raw doubles:
#   Rscript grf_survival_forest.R fit COLUMNS THREADS TREES SEED    writes `forest` and `seconds`
#   Rscript grf_survival_forest.R predict COLUMNS THREADS           writes `survival`, row by row
if (!requireNamespace("grf", quietly = TRUE)) quit(status = 3)

arguments <- commandArgs(trailingOnly = TRUE)
threads <- as.integer(arguments[3])
numbers <- function(name) readBin(name, "double", file.size(name) / 8)
features <- matrix(numbers("features"), ncol = as.integer(arguments[2]), byrow = TRUE)

if (arguments[1] == "fit") {
  spent <- system.time(
    forest <- grf::survival_forest(
      features, numbers("time"), numbers("event"),
      failure.times = numbers("grid"), fast.logrank = TRUE, compute.oob.predictions = FALSE,
      num.trees = as.integer(arguments[4]), seed = as.integer(arguments[5]), num.threads = threads
    )
  )
  writeBin(spent[["user.self"]] + spent[["sys.self"]], "seconds")
  saveRDS(forest, "forest", compress = FALSE)
} else {
  writeBin(c(t(predict(readRDS("forest"), features, num.threads = threads)$predictions)), "survival")
}
