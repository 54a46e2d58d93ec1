"""What is wrong with a corpus: doubtful labels, copies, and terms that give a class away."""
