import torch

from shapes.practice.grader.checks import Checks
from shapes.practice.grader.rules import NoLoopOver


def inputs(draw, batch=3, max_blocks=4, n_kv_heads=2, block=5, d_head=6, junk=9.0):
    n_blocks, room = batch * max_blocks + 1, max_blocks * block
    lengths = draw.integers(batch, low=1, high=max(room, 2))
    lengths[-1] = max(room - 1, 1)
    table = torch.randperm(n_blocks - 1, generator=draw.generator).view(batch, max_blocks)
    unused = torch.ones(n_blocks, block, dtype=torch.bool)
    unused[table] = torch.arange(room).view(max_blocks, block) >= lengths[:, None, None]
    pool = draw.normal(n_blocks, n_kv_heads, block, d_head)
    pool.masked_fill_(unused[:, None, :, None], junk)
    # A spare copy. An entry of -1 then reads the same whether or not the answer clamps it to 0, and
    # so a mistake is recognised in both spellings.
    pool[-1] = pool[0]
    table = table.masked_fill(torch.arange(max_blocks) * block >= lengths[:, None], -1)
    return {"pool": pool, "table": draw.laid_out(table), "lengths": lengths}


def reference(pool, table, lengths):
    result = pool.new_zeros(len(table), pool.shape[1], max(lengths), pool.shape[3])
    for row, length in enumerate(lengths):
        pages = [pool[number] for number in table[row] if number >= 0]
        result[row, :, :length] = torch.cat(pages, dim=1)[:, :length]
    return result


CHECKS = Checks(
    inputs,
    reference,
    cases=[{"junk": torch.nan}],
    rules=[NoLoopOver("batch", "max_blocks")],
    gradients=False,
)
