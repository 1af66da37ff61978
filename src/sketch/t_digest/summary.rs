//! The answers of a compressed digest.
//!
//! A node's values are taken to lie evenly around its centre, which is the weight before it plus half of
//! its own. A node of weight 1 is one exact value, and so are the least and the greatest.

use std::cell::Ref;

use super::Node;
use super::sweep::between;

#[derive(Debug)]
pub struct Summary<'a> {
    /// In order, and never empty.
    nodes: Ref<'a, [Node]>,
    centres: Ref<'a, [f64]>,
    total: f64,
    min: f64,
    max: f64,
}

/// How far `value` is on the way between two numbers.
fn share(value: f64, from: f64, to: f64) -> f64 {
    if (to - from).is_finite() {
        (value - from) / (to - from)
    } else {
        (value / 2.0 - from / 2.0) / (to / 2.0 - from / 2.0)
    }
}

/// The weight next to a node's centre that belongs to its one exact value.
fn exact_part(node: Node) -> f64 {
    if node.weight == 1.0 { 0.5 } else { 0.0 }
}

impl<'a> Summary<'a> {
    #[inline(always)]
    pub(super) fn new(nodes: Ref<'a, [Node]>, centres: Ref<'a, [f64]>, (min, max): (f64, f64)) -> Self {
        let total = centres[nodes.len() - 1] + nodes[nodes.len() - 1].weight / 2.0;
        Self { nodes, centres, total, min, max }
    }

    fn ends(&self) -> (Node, Node) {
        (self.nodes[0], self.nodes[self.nodes.len() - 1])
    }

    /// The value that has this weight below it.
    fn value_at(&self, position: f64) -> f64 {
        let ((first, last), above) = (self.ends(), self.total - position);
        let in_tail = |weight: f64, node: Node| {
            if node.weight > 2.0 { (weight - 1.0) / (node.weight / 2.0 - 1.0) } else { 0.0 }
        };
        match () {
            _ if self.nodes.len() == 1 => return first.mean,
            _ if position < 1.0 => return self.min,
            _ if position < first.weight / 2.0 => {
                return between(self.min, first.mean, in_tail(position, first));
            }
            _ if position > self.total - 1.0 => return self.max,
            _ if last.weight > 1.0 && above <= last.weight / 2.0 => {
                return between(self.max, last.mean, in_tail(above, last));
            }
            _ => {}
        }
        let next = self.centres.partition_point(|&centre| centre <= position).max(1);
        let Some(&[left, right]) = self.nodes.get(next - 1..=next) else { return self.max };
        let (after, until) = (
            position - self.centres[next - 1] - exact_part(left),
            self.centres[next] - position - exact_part(right),
        );
        if after < 0.0 {
            return left.mean;
        }
        if until <= 0.0 {
            return right.mean;
        }
        let mean = (left.mean * until + right.mean * after) / (after + until);
        let mean =
            if mean.is_finite() { mean } else { between(left.mean, right.mean, after / (after + until)) };
        mean.min(right.mean).max(left.mean)
    }

    /// The weight below a value, with half of what is equal to it.
    fn weight_below(&self, value: f64) -> f64 {
        let (first, last) = self.ends();
        let in_tail = |end: f64, node: Node| {
            if value == end { 0.5 } else { 1.0 + share(value, end, node.mean) * (node.weight / 2.0 - 1.0) }
        };
        match () {
            _ if value < self.min => return 0.0,
            _ if value > self.max => return self.total,
            _ if self.nodes.len() == 1 => return self.total / 2.0,
            _ if value < first.mean => return in_tail(self.min, first),
            _ if value > last.mean => return self.total - in_tail(self.max, last),
            _ => {}
        }
        let next = self.nodes.partition_point(|node| node.mean < value);
        let right = self.nodes[next];
        if right.mean == value && next + 1 == self.nodes.len() {
            return self.total - 0.5;
        }
        if right.mean == value {
            let end = self.nodes.partition_point(|node| node.mean <= value) - 1;
            return (self.centres[next] - right.weight / 2.0)
                .midpoint(self.centres[end] + self.nodes[end].weight / 2.0);
        }
        let left = self.nodes[next - 1];
        let (start, end) =
            (self.centres[next - 1] + exact_part(left), self.centres[next] - exact_part(right));
        let rise = (end - start) * (value - left.mean) / (right.mean - left.mean);
        start
            + if rise.is_finite() && (right.mean - left.mean).is_finite() {
                rise
            } else {
                (end - start) * share(value, left.mean, right.mean)
            }
    }

    pub fn quantile(&self, quantile: f64) -> f64 {
        self.value_at(quantile * self.total)
    }

    pub fn cdf(&self, value: f64) -> f64 {
        self.weight_below(value) / self.total
    }

    /// How many values are lower, or -1 below the least.
    pub fn rank(&self, value: f64) -> i64 {
        if value < self.min { -1 } else { (self.weight_below(value) - 0.5).ceil() as i64 }
    }

    /// How many values are higher, or -1 above the greatest.
    pub fn reverse_rank(&self, value: f64) -> i64 {
        if value > self.max { -1 } else { (self.total - (self.weight_below(value) + 0.5).floor()) as i64 }
    }

    pub fn by_rank(&self, rank: u64) -> f64 {
        match rank as f64 {
            0.0 => self.min,
            rank if rank >= self.total => f64::INFINITY,
            rank => self.value_at(rank),
        }
    }

    pub fn by_reverse_rank(&self, rank: u64) -> f64 {
        match rank as f64 {
            0.0 => self.max,
            rank if rank >= self.total => f64::NEG_INFINITY,
            rank => self.value_at(self.total - rank - 1.0),
        }
    }

    /// The mean of the values between two quantiles.
    pub fn trimmed_mean(&self, low: f64, high: f64) -> f64 {
        let (low, high) = ((self.total * low).floor(), (self.total * high).ceil());
        let parts = || {
            let starts = self
                .nodes
                .iter()
                .zip(&*self.centres)
                .map(|(node, centre)| (node, centre - node.weight / 2.0));
            starts.take_while(|(_, before)| *before < high).map(|(node, before)| {
                (node.mean, (node.weight - (low - before).max(0.0).min(node.weight)).min(high - before))
            })
        };
        let (sum, weight) =
            parts().fold((0.0, 0.0), |(sum, all), (mean, weight)| (sum + mean * weight, all + weight));
        match weight {
            0.0 => self.value_at(low),
            _ if sum.is_finite() => sum / weight,
            _ => parts().map(|(mean, part)| mean * (part / weight)).sum::<f64>().min(self.max).max(self.min),
        }
    }
}
