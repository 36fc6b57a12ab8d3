"""`journey`: one network for any number of steps ahead and any pair of groups, over traces with gaps.

The model answers a *question*: where is this user, so many steps after their last row? It also says which other
place comes next. It works like a recommender. A simple score picks a few dozen *candidate* locations, features
describe each one, and a network ranks them.

Read the modules in this order.

The question
    questions       what is asked
    endings         how each step ended, which the crowd's counts and the user's history both use
    week            the hour and the weekday of a step
The crowd's counts
    crowd           the tables of where people go, and the folds that keep a question's answer out of them
    counting        traces to counts
    turns           and to counts of turns
    shares          counts to tables
The user's history
    history         the user's rows before a question, and the places that stand out in them
    visits          their visits to each location, weighted by recency and by the time of day
Candidates
    candidates      the prior score, which picks them with `top_k`
    distances       distances between locations, and the probabilities of those that are not candidates
Features
    features/       every feature, declared once with its name, input groups and description
    inputs          the arrays that the network takes
The network
    settings        its sizes, and how it is trained on little data and on much
    network         an LSTM over the latest steps, and a score for each candidate
Training data
    training_data     batches of questions with their answers
    training_moments  the moments at which they are asked, and how far back their records go
    training_weights  how much each row counts, so that no one user's habit is learned
    training_links    the pairs of windows that teach translation
The whole
    model           `Journey`, which fits, predicts, translates, and saves what it learned
"""
