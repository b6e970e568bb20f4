"""The worker roles of `python` jobs (docs/workers.md). Nothing here is public.

The build adds this to its own copy of the users' package, as `isotune._worker`. It imports that
package, which never imports it.
"""
