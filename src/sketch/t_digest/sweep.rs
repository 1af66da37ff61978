//! Compressing a list of nodes.

use std::f64::consts::PI;

use super::{EXACT_WEIGHT, MOST_WEIGHT, Node};

/// Doubles are in the order of these integers, which are quicker to sort. It also turns them back.
#[inline(always)]
fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// A stable sort of nodes whose first `sorted` are in order already.
pub fn sort(nodes: &mut [Node], mut sorted: usize) {
    let key = |node: &Node| ordered(node.mean.to_bits() as i64);
    let mut rest = nodes[sorted..].to_vec();
    if rest.len() > 16 && rest.iter().all(|node| node.weight == 1.0) {
        let mut keys: Vec<_> = rest.iter().map(key).collect();
        keys.sort_unstable();
        rest.iter_mut().zip(keys).for_each(|(node, key)| node.mean = f64::from_bits(ordered(key) as u64));
    } else {
        rest.sort_by_key(key);
    }
    for (lower, node) in rest.into_iter().enumerate().rev() {
        while sorted > 0 && key(&nodes[sorted - 1]) > key(&node) {
            (nodes[sorted + lower], sorted) = (nodes[sorted - 1], sorted - 1);
        }
        nodes[sorted + lower] = node;
    }
}

pub fn weight(nodes: &[Node]) -> u64 {
    nodes.iter().fold(0, |sum, node| sum.saturating_add(node.whole_weight()))
}

/// The point at `share` of the way between two numbers, even if their distance is too large for a double.
#[inline(always)]
pub fn between(from: f64, to: f64, share: f64) -> f64 {
    let near = from + share * (to - from);
    if near.is_finite() { near } else { from * (1.0 - share) + to * share }
}

/// Joins sorted neighbours, in place, and returns how many nodes are left. A node may weigh more the
/// further it is from the ends.
pub fn join(nodes: &mut [Node], weight: u64, compression: f64) -> usize {
    let (total, mut current, mut kept) = (weight as f64, nodes[0], 0);
    let scale = compression / (2.0 * PI * total * libm::log(total));
    let room_at = |position: u64| {
        let share = (position.min(MOST_WEIGHT) as i64) as f64 / total;
        // Past 2^53 a double cannot tell the last positions from the end, and their nodes would never join.
        share
            * if weight < EXACT_WEIGHT { 1.0 - share } else { weight.saturating_sub(position) as f64 / total }
    };
    // Positions are summed as integers, so that rounding cannot take them past the end.
    let (mut room, mut end) = (0.0, current.whole_weight());
    for index in 1..nodes.len() {
        let (next, both) = (nodes[index], current.weight + nodes[index].weight);
        let start = end;
        end += next.whole_weight();
        if both * scale <= room && both * scale <= room_at(end) {
            let mean = current.mean + (next.mean - current.mean) * next.weight / both;
            // Rounding must not take a node past its neighbour.
            let mean = if mean <= next.mean {
                mean
            } else {
                between(current.mean, next.mean, next.weight / both).clamp(current.mean, next.mean)
            };
            current = Node { mean, weight: both };
        } else {
            (nodes[kept], kept) = (current, kept + 1);
            (current, room) = (next, room_at(start));
        }
    }
    nodes[kept] = current;
    kept + 1
}
