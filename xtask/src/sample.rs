//! Repeated measurements of one figure.

/// In ascending order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Sample(Vec<f64>);

impl Sample {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Self(values)
    }

    pub fn absorb(&mut self, other: &Self) {
        *self = Self::of(self.0.iter().chain(&other.0).copied());
    }

    pub fn median(&self) -> Option<f64> {
        let last = self.0.len().checked_sub(1)?;
        Some(f64::midpoint(self.0[last / 2], self.0[last.div_ceil(2)]))
    }

    pub fn highest(&self) -> Option<f64> {
        self.0.last().copied()
    }

    /// The median, and the range if there are several values. A dash if there are none.
    pub fn show(&self, figure: impl Fn(f64) -> String) -> String {
        match (self.median().map(&figure), &self.0[..]) {
            (Some(median), &[low, .., high]) => {
                format!("{median} ({}-{})", figure(low), figure(high))
            }
            (median, _) => median.unwrap_or_else(|| "-".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Sample;

    #[test]
    fn the_median_is_the_middle_value_or_between_the_middle_two() {
        let mut sample = Sample::of([41.0, 3.0, 40.0]);
        assert_eq!((sample.median(), sample.highest()), (Some(40.0), Some(41.0)));
        sample.absorb(&Sample::of([42.0]));
        assert_eq!(sample.median(), Some(40.5));
        assert_eq!(Sample::default().median(), None);
    }

    #[test]
    fn only_several_values_have_a_range() {
        let show = |values: &[f64]| Sample::of(values.to_vec()).show(|value| value.to_string());
        assert_eq!([show(&[]), show(&[2.0]), show(&[9.0, 1.0, 2.0])], ["-", "2", "2 (1-9)"]);
    }
}
