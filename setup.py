import sysconfig

from setuptools import setup

# Free-threaded CPython has no stable ABI.
abi3 = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp310"}

setup(cffi_modules=["csrc/build_core.py:builder"], options={"bdist_wheel": abi3})
