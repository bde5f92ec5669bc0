//! The one place that names the hasher. It is unseeded, but nothing may depend on a table's iteration order.

pub type HashMap<K, V> = fxhash::FxHashMap<K, V>;
pub type HashSet<T> = fxhash::FxHashSet<T>;
