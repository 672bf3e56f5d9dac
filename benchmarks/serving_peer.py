"""The server that people write by hand, at its quickest: no validation, no access log, no threads, one model call."""

import sys

import joblib
import pandas as pd
import uvicorn
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

if __name__ == "__main__":
    app, pipeline = FastAPI(), joblib.load(sys.argv[1])

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @app.post("/predict")
    async def predict(request: Request) -> JSONResponse:
        chances = pipeline.predict_proba(pd.DataFrame((await request.json())["rows"]))
        chosen = pipeline.classes_[chances.argmax(axis=1)]
        return JSONResponse({"predictions": chosen.tolist(), "probabilities": chances.tolist()})

    uvicorn.run(app, port=int(sys.argv[2].removeprefix("--port=")), log_level="error", access_log=False)
