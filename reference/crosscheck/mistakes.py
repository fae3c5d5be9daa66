"""The mistakes that the checker can name, each with its usual fix."""

MISTAKES = {
    "first_order": "the gradient does not pass through the inner updates. "
    "Are the adapted weights detached, or is create_graph=True missing?",
    "truncated": "the gradient passes through only the latest inner update. "
    "Do not detach the adapted weights between steps.",
    "detached_features": "the features are constants in the head's update, so the network does "
    "not learn how it shapes that update. Do not detach them, or compute them under no_grad.",
    "no_gradient": "a gradient is all zeros or None: the graph never reached its parameter. "
    "Look for an assignment to .data, a copy of the module, or no_grad.",
    "head_partly_adapted": "the inner loop leaves out the head's bias or its weight. Step both.",
    "encoder_adapted": "the inner loop moves every layer, as in MAML. Step only the last.",
    "batched_head_step": "one step on all the samples replaces k steps in order. "
    "The network can be batched; the head cannot.",
    "stale_prediction": "predictions use weights from before the latest updates, or never adapted. "
    "Predict with those that the previous step returned.",
    "head_in_outer_step": "the network's optimiser also moves the head. "
    "Leave the head out of its parameters.",
    "detached_clip": "the clip is outside the differentiated graph. "
    "Use clamp on the tensor itself, not on its .data or under no_grad.",
    "adam_epsilon": "ε is added before the bias correction, not after. "
    "TensorFlow's Adam does so on purpose; Kingma and Ba's Algorithm 1 does not.",
    "adam_epsilon_in_root": "ε is inside the square root. Divide by sqrt(v) + ε.",
    "adam_no_bias_correction": "Adam's moments are not corrected. "
    "Divide them by 1 − β₁ᵗ and 1 − β₂ᵗ, with t from 1.",
    "weight_decay": "Adam also shrinks the parameters, as AdamW does by default. "
    "Set weight_decay=0.",
    "non_finite": "an output is NaN or infinite, where the right one is finite. "
    "Look for a division by zero, an overflow, or memory that was never written.",
    "scaled": "an output is the right one times a constant. "
    "Look for a mean where a sum belongs, or the reverse, or a stray factor.",
    "reduced_precision": "the errors look like the rounding of a coarser format than the outputs "
    "have. Turn TF32 and autocast off, or state the precision.",
    "state_lost_at_boundary": "something starts afresh at a new call or window. Carry over Adam's "
    "moments and step count, and a learner's head and unfinished window.",
    "decay_before_error": "the l1 term shrinks the head before the error is taken. "
    "Take both terms from the same head.",
    "loss_after_update": "a step is scored after the head has learned from it. "
    "Predict first, then update.",
    "half_loss": "the loss is ½e², in the inner update, the outer loss or both. Use e².",
    "mean_loss": "the loss is a mean where a sum belongs: over a window's steps, "
    "or over a sample's outputs, as with mse_loss. Use the sum.",
    "l1_not_scaled": "the l1 term is not multiplied by the step size. "
    "Use W − γ ⊙ (2 e r + ω ⊙ sign W).",
    "l2_for_l1": "the penalty's gradient is proportional to W. Use ω ⊙ sign W.",
    "sign_of_zero": "sign(0) is ±1, as with copysign or the gradient of JAX's abs. Use 0.",
    "relu_slope_at_zero": "the ReLU's slope at 0 is 1 or ½, as with >= or jnp.maximum. Use 0.",
    "transposed_weights": "weights or their gradients are in PyTorch's (out, in) layout. "
    "Return them as (fan_in, fan_out), with .T.",
    "accepts_ties": "a proposal with an equal loss is kept. Compare with <, not <=.",
    "predicts_with_proposal": "during verification the proposal predicts. "
    "Until the verdict, the predictions are the original's.",
    "shared_head": "the two networks do not each keep a head of their own. "
    "Copy the head with the network, and keep the winner's.",
    "optimizer_not_restored": "a rejected proposal leaves its mark on Adam's state. "
    "That is a fair reading of the thesis, which LwB offers as restore_optimizer=False. "
    "To match this operation, copy the moments and the step count with the network.",
    "batch_fisher": "the Fisher squares a batch's mean gradient. "
    "Square each sample's gradient, then take the mean.",
    "minibatch_fisher": "the Fisher averages the squares of mini-batches' mean gradients, at the "
    "labels. Avalanche does so on purpose. Square each sample's gradient, for every class.",
    "empirical_fisher": "the Fisher uses one label for each sample. "
    "Sum over all classes, weighted by the network's own probabilities.",
    "aliased_anchor": "the saved weights change with the live ones, or with each new task. "
    "Save a copy for each task, with detach().clone().",
    "doubled_penalty": "the penalty lacks its ½. Use (λ/2) Σ F (θ − θ*)².",
    "projects_without_conflict": "a gradient that conflicts with no memory is still changed. "
    "Return it as it is when G g ≥ 0.",
    "untruncated_ratio": "an importance ratio is not truncated. Use min(ρ̄, π/μ) and min(c̄, π/μ).",
    "one_step_advantage": "the advantage looks ahead to the value V. Use the V-trace target v.",
    "bootstraps_across_reset": "a step that hits a time limit looks into the next episode. "
    "Bootstrap its target and its advantage from next_values, and cut the trace.",
    "time_limit_as_termination": "a time limit is treated as the end of all reward. "
    "Cut the trace there, but still bootstrap from next_values.",
}

NON_FINITE_CAUSES = {
    "epsilon": "In Adam, a zero gradient gives 0/0 if ε underflows, as 1e-8 does in float16.",
    "learning_rates": "A proposal whose loss is NaN must be dropped.",
    "held_out_labels": "A softmax can overflow, or round to zero before a log: use log_softmax.",
    "memory_gradients": "The matrix GGᵀ can overflow in float16.",
}
"""The usual causes that apply to an operation, by an input that it has."""
