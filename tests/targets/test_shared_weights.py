import torch
from torch import nn

from shapes.targets.shared_weights import share_weights


def holding(**parts):
    module = nn.Module()
    for name, part in parts.items():
        setattr(module, name, nn.Parameter(part) if isinstance(part, torch.Tensor) else part)
    return module


def trained_norms(*names):
    return {name: holding(weight=torch.randn(4)) for name in names}


def unmatched(mine, reference):
    """Each is the one layer of a model."""
    models = (holding(layers=nn.ModuleList([layer])) for layer in (mine, reference))
    return [note for note in share_weights(*models) if "not be matched" in note]


def test_the_norms_of_queries_and_keys_are_no_parts_of_a_fused_projection():
    mine = holding(qkv=nn.Linear(8, 24), q_norm=nn.LayerNorm(4))
    theirs = holding(**{f"{x}_proj": nn.Linear(8, 8) for x in "qkv"}, q_norm=nn.LayerNorm(4))
    assert not unmatched(mine, theirs)
    assert mine.qkv.bias[8:16].equal(theirs.k_proj.bias)


def test_the_steps_of_a_sequential_are_no_layers_and_a_bias_goes_with_its_matrix():
    ff = nn.Sequential(nn.Linear(4, 6), nn.GELU(), nn.Linear(6, 4))
    mine = holding(to_out=nn.Linear(4, 4), ff=ff)
    theirs = holding(dense=nn.Linear(4, 4), fc1=nn.Linear(4, 6), fc2=nn.Linear(6, 4))
    assert not unmatched(mine, theirs)
    assert ff[2].bias.equal(theirs.fc2.bias) and mine.to_out.bias.equal(theirs.dense.bias)


def test_stacked_experts_fit_a_list_of_them():
    experts = nn.ModuleList(holding(gate=torch.randn(2, 6), up=torch.randn(2, 6)) for _ in range(3))
    theirs = holding(gate_up_proj=torch.randn(3, 4, 6))
    assert not unmatched(holding(experts=experts), theirs)
    assert experts[1].up.equal(theirs.gate_up_proj[1, 2:])


def test_a_weight_that_does_not_fit_is_not_said_to_be_given():
    assert unmatched(holding(w=torch.randn(2, 3, 4)), holding(w=torch.randn(3, 2, 4)))


def test_the_norm_after_attention_is_the_mlps_only_where_one_comes_before_attention():
    mine = holding(**trained_norms("attn_norm", "ffn_norm"))
    before = trained_norms("input_layernorm", "post_attention_layernorm")
    after = trained_norms("post_attention_layernorm", "post_feedforward_layernorm")
    assert unmatched(mine, holding(**after)) and not unmatched(mine, holding(**before))


def test_constant_weights_are_varied_only_where_their_names_pair_them():
    mine = holding(norm1=nn.RMSNorm(4), a=nn.RMSNorm(4), b=nn.RMSNorm(4))
    theirs = holding(ln_1=nn.RMSNorm(4), c=nn.RMSNorm(4), d=nn.RMSNorm(4))
    assert not unmatched(mine, theirs)
    assert mine.norm1.weight.equal(theirs.ln_1.weight) and mine.norm1.weight.std() > 0
    assert mine.a.weight.std() == theirs.c.weight.std() == 0


def test_a_square_matrix_with_nothing_to_go_by_is_marked_as_a_guess():
    theirs = holding(q=nn.Linear(4, 4, bias=False))
    assert "guessed" in share_weights(holding(wq=torch.randn(4, 4)), theirs)[-1]
    assert "guessed" not in share_weights(holding(wq=nn.Linear(4, 4, bias=False)), theirs)[-1]


def test_weights_that_only_mine_ties_are_named():
    mine, theirs = (holding(embed=nn.Embedding(5, 4), head=nn.Linear(4, 5)) for _ in range(2))
    mine.head.weight = mine.embed.weight
    assert "Tied" in share_weights(mine, theirs)[-1]
    theirs.head.weight = theirs.embed.weight
    assert "Tied" not in share_weights(mine, theirs)[-1]


def test_a_weight_made_by_expand_is_shared_like_any_other():
    mine, theirs = (holding(gain=torch.ones(1).expand(6)) for _ in range(2))
    assert not unmatched(mine, theirs)
    assert mine.gain.equal(theirs.gain) and len(mine.gain.unique()) == 6
