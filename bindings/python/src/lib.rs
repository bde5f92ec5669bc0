//! `eggshade._native`. The Python code beside it turns options into flags, and results into its own types.

use pyo3::prelude::*;

pyo3::create_exception!(
    eggshade,
    Error,
    pyo3::exceptions::PyException,
    "Bad input or a bad option, in the command's words."
);

fn error(cause: impl std::fmt::Display) -> PyErr {
    Error::new_err(cause.to_string())
}

#[pymodule]
mod _native {
    use super::error;
    use eggshade::{Prover, RuleVerdict, Target, cli, hoist};
    use pyo3::prelude::*;
    use std::ffi::OsString;

    #[pymodule_export]
    use super::Error;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyclass(frozen)]
    struct Opt(cli::Opt);

    #[pyclass(frozen, module = "eggshade")]
    struct Evaluator(hoist::Evaluator);

    #[pyclass(frozen)]
    struct Rule(eggshade::Rule);

    /// The bytes, the report as JSON, any warning and any evaluator.
    type Output = (Vec<u8>, String, Option<String>, Option<Evaluator>);

    #[pymethods]
    impl Opt {
        #[new]
        fn new(py: Python, flags: Vec<OsString>) -> PyResult<Opt> {
            py.detach(|| cli::Opt::new(flags)).map(Opt).map_err(error)
        }

        fn warnings(&self, py: Python) -> Vec<String> {
            py.detach(|| self.0.warnings())
        }

        fn run(&self, py: Python, data: &[u8]) -> PyResult<Output> {
            let output = py.detach(|| self.0.run(data)).map_err(error)?;
            let (report, warning) = (output.report_json(), output.warning());
            Ok((output.bytes, report, warning, output.report.evaluator.map(Evaluator)))
        }
    }

    #[pymethods]
    impl Evaluator {
        /// The compute shader that fills the block.
        fn spirv(&self) -> PyResult<Vec<u8>> {
            Ok(self.0.to_module().to_spirv().map_err(error)?.iter().flat_map(|word| word.to_le_bytes()).collect())
        }

        /// A C99 header that defines `NAME_evaluate`.
        fn c_header(&self, name: &str) -> String {
            self.0.to_c(name)
        }

        /// The bytes of the block, from those of each source that the report lists.
        fn evaluate(&self, sources: Vec<Vec<u8>>) -> PyResult<Vec<u8>> {
            self.0.evaluate(&Vec::from_iter(sources.iter().map(Vec::as_slice))).map_err(error)
        }
    }

    fn judged(verdict: RuleVerdict) -> (bool, String) {
        (verdict.is_failure(), verdict.to_string())
    }

    #[pymethods]
    impl Rule {
        fn parts(&self) -> (&str, &str, usize, String) {
            (self.0.name(), self.0.file(), self.0.line(), self.0.to_string())
        }

        fn test(&self, py: Python, cases: usize) -> (bool, String) {
            judged(py.detach(|| self.0.test(cases)))
        }

        fn prove(&self, py: Python) -> PyResult<(bool, String)> {
            py.detach(|| Prover::new()?.prove(&self.0)).map(judged).map_err(error)
        }
    }

    #[pyfunction]
    fn check(py: Python, flags: Vec<OsString>, first: &[u8], second: &[u8]) -> PyResult<(&'static str, String)> {
        py.detach(|| cli::check(flags, first, second)).map(|checked| (checked.verdict, checked.message)).map_err(error)
    }

    #[pyfunction]
    fn built_in_rules() -> Vec<Rule> {
        eggshade::Rule::built_in().into_iter().map(Rule).collect()
    }

    #[pyfunction]
    fn parse_rules(name: &str, data: &[u8]) -> PyResult<Vec<Rule>> {
        Ok(eggshade::Rule::parse(name, &eggshade::decode_text(data)).map_err(error)?.into_iter().map(Rule).collect())
    }

    #[pyfunction]
    fn targets() -> PyResult<Vec<(&'static str, String)>> {
        Target::names().map(|name| Ok((name, Target::named(name).map_err(error)?.about().into()))).collect()
    }

    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>, launcher: Vec<OsString>) -> u8 {
        py.detach(|| cli::main(arguments, Some(launcher)))
    }
}
