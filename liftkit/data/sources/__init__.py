"""Where rows come from: files, frames, databases and Spark, each as a `Table`."""
