//! Finds the few rules of one root op that can match a node, without a look at the others.

use super::outline::OpSet;

/// Each rule is filed under one op that it needs among the root's operands, or under [`ANY`].
#[derive(Debug)]
pub struct OperandIndex {
    /// For every 64 rules, a mask of those under each key.
    masks: Vec<[u64; ANY + 1]>,
}

const ANY: usize = u128::BITS as usize;

impl OperandIndex {
    pub fn new(needs: impl ExactSizeIterator<Item = OpSet>) -> OperandIndex {
        let mut masks = vec![[0; ANY + 1]; needs.len().div_ceil(64)];
        for (rule, OpSet(bits)) in needs.enumerate() {
            // A constant is the highest bit, and tells the least.
            masks[rule / 64][bits.trailing_zeros() as usize] |= 1 << (rule % 64);
        }
        OperandIndex { masks }
    }

    /// In ascending order, the rules whose key is among `operands`.
    #[inline]
    pub fn candidates(&self, OpSet(operands): OpSet) -> impl Iterator<Item = usize> {
        self.masks.iter().enumerate().flat_map(move |(chunk, masks)| {
            let keys = ones(operands as u64).chain(ones((operands >> 64) as u64).map(|key| key + 64));
            ones(keys.fold(masks[ANY], |all, key| all | masks[key])).map(move |rule| 64 * chunk + rule)
        })
    }
}

/// The positions of the bits that are set.
#[inline]
fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(position)
    })
}
