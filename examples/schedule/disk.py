import shutil

from waybill import Context


def measure(folder: str, ctx: Context) -> dict[str, object]:
    usage = shutil.disk_usage(folder)
    return {"tick": ctx.scheduled, "free_percent": round(100 * usage.free / usage.total, 1)}
