"""The public calls that run the stages. Each imports its stage only when it is called."""
