"""A FastAPI route that only validates a point. It takes the command line of `aloof serve`, and reads the port."""

import sys

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

from aloof.serving.server import UVICORN_SETTINGS

app = FastAPI()


class Point(BaseModel):
    time: float
    value: float


@app.post("/v1/streams/{name}/points")
async def post_point(name: str, point: Point) -> dict[str, bool]:
    return {"valid": True}


@app.get("/readyz")
async def ready() -> None:
    pass


if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[sys.argv.index("--port") + 1]), **UVICORN_SETTINGS)
